"""The daemon's process: its lock, its control socket, and one launch or stop at a time."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO

import msgspec

from peppy_wire import Daemon, stop_signals

from .._errors import StackError
from .._token import with_token_of
from . import processes
from .coordinator import Coordinator
from .federation import Federation, host_name
from .folder import folder, socket_path, state_file, take_lock
from .host import Host
from .installation import fingerprint
from .messages import Launch, Say, Stop, answer
from .network import joined
from .peers import Peers
from .record import Record
from .tasks import cancel_once

logger = logging.getLogger("peppy.daemon")

_MAX_REQUEST_BYTES = 256 * 1024 * 1024
_POLL_SECS = 5
_IDLE_SECS = 30


def run_daemon(on_ready: Callable[[Daemon], None] | None = None) -> None:
    """Run until a signal, and then stop the stack. Raises `StackError`.

    Without `on_ready` it is the daemon of one launch, and ends when it has no stack.
    """
    with _lock() as lock:
        processes.inherit(os.environb.items())
        asyncio.run(_Service(lock, transient=on_ready is None).run(on_ready))


def _lock() -> IO[str]:
    for _ in range(20):  # A command takes it for a moment, to see whether a daemon runs.
        if lock := take_lock():
            return lock
        time.sleep(0.025)
    raise StackError(f"a daemon already runs from {folder()}")


class _Service:
    def __init__(self, lock: IO[str], transient: bool) -> None:
        self._lock, self._transient = lock, transient
        self._installation, self._environment = fingerprint(), dict(os.environb)
        self._federation: Federation | None = None
        with suppress(StackError):  # It is refused at a launch, but must not prevent a stop.
            self._federation = Federation.load()
        self._record = Record.load()
        self._crashed = self._record.daemon_pid is not None or self._record.here.open
        self._record.core_node = self._federation.name if self._federation else host_name()
        self._record.elsewhere.pop(self._record.core_node, None)
        self._record.daemon_pid = os.getpid()
        self._host = Host(self._record, self._require_current)
        self._peers = Peers(self._federation, self._installation)
        self._coordinator = Coordinator(self._record, self._host, self._peers)
        self._network = ExitStack()
        self._turn = asyncio.Lock()
        self._launching: asyncio.Task[None] | None = None
        self._polling: asyncio.Task[None] | None = None
        self._clients: set[asyncio.Task[None]] = set()
        self._ending = asyncio.Event()

    async def run(self, on_ready: Callable[[Daemon], None] | None) -> None:
        for number in stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, self._ending.set)
        self._record.save()
        try:
            if on_ready:
                self._require_current()
                on_ready(await self._open(logger.info))
            with socket_path() as path:
                server = await asyncio.start_unix_server(
                    self._serve, path, limit=_MAX_REQUEST_BYTES
                )
            keeping = asyncio.create_task(self._keep_house())
            await self._ending.wait()
            keeping.cancel()
            server.close()
            if self._launching or self._crashed or self._host.busy or self._record.stack:
                await self._stop_at_exit()
            if self._clients:
                await asyncio.wait(self._clients, timeout=1)
        finally:
            self._network.close()
            state_file().unlink(missing_ok=True)
            self._record.daemon_pid = None
            self._record.save()

    async def _open(self, say: Say) -> Daemon:
        """Clean up first: a killed daemon's nodes would join the new router, and move again."""
        if self._crashed:
            say("Cleaning up after a daemon that was killed")
            for problem in (await self._coordinator.stop(say, anyones=True)).values():
                say(f"Warning: {problem}")
            self._crashed = False
        if not self._host.core:
            network = joined(self._record.core_node, self._federation, self._obey)
            self._host.core = self._network.enter_context(network)
        return Daemon(self._host.core.name, self._host.core.network)

    def _require_current(self, installation: str | None = None) -> None:
        if self._ending.is_set():
            raise StackError("the daemon is stopping")
        if {fingerprint(), installation or self._installation} != {self._installation}:
            changed = "installation of peppy"
        elif Federation.load() != self._federation:
            changed = "federation"
        else:
            return
        how = "run `peppy stack stop`" if self._transient else "restart `peppy service serve`"
        raise StackError(
            f"the {changed} has changed since the daemon started; "
            f"{how} on `{self._record.core_node}`, and launch again"
        )

    async def _obey(
        self, request: bytes, reply: Callable[[bytes], None], gone: asyncio.Event
    ) -> None:
        await answer(partial(self._peers.take, request, gone, self._host), reply)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(line: bytes) -> None:
            if not writer.is_closing():
                writer.write(line)

        task = asyncio.current_task()
        assert task
        self._clients.add(task)
        with suppress(OSError, ValueError):
            send(b"\n")
            if request := await reader.readline():  # Else it only looked whether we run.
                await answer(partial(self._handle, request, reader), send)
                if self._ending.is_set():
                    # Left open until this process ends, which is what the command waits for.
                    os.dup(writer.get_extra_info("socket").fileno())
            writer.close()
            await writer.wait_closed()
        self._clients.discard(task)

    async def _handle(self, line: bytes, reader: asyncio.StreamReader, say: Say) -> None:
        try:
            request = msgspec.json.decode(line, type=Launch | Stop)
        except msgspec.DecodeError:
            self._require_current("that of a command which we cannot read")
            raise
        if isinstance(request, Stop):
            try:
                return await self._stop(say)
            finally:
                if self._transient:
                    self._ending.set()
        if self._launching:
            raise StackError("another launch is in progress; wait, or run `peppy stack stop`")
        self._launching = launching = asyncio.create_task(self._launch(request, say))
        # The command ends its side of the connection on Ctrl-C, or by being killed.
        hangup = asyncio.create_task(_until_closed(reader))
        hangup.add_done_callback(lambda _: cancel_once(launching))
        try:
            await launching
        finally:
            hangup.cancel()
            self._launching = None
            if self._transient and not (self._record.stack or self._host.busy):
                self._ending.set()

    async def _launch(self, launch: Launch, say: Say) -> None:
        async with self._turn:
            cancel_once(self._polling)
            self._require_current(launch.installation)
            if self._transient:  # Its user never started it, and expects their own shell's.
                processes.inherit(launch.environment)
            else:  # But a token that they set must never be ignored.
                processes.inherit(
                    with_token_of(dict(launch.environment), self._environment).items()
                )
            await self._open(say)
            await self._coordinator.launch(launch, say)

    async def _stop(self, say: Say) -> None:
        cancel_once(self._launching)
        async with self._turn:
            cancel_once(self._polling)
            problems = await self._coordinator.stop(say, anyones=True)
            self._crashed = False
        if problems:
            raise StackError("\n".join(problems.values()))

    async def _stop_at_exit(self) -> None:
        try:
            await self._stop(logger.info)
        except StackError as error:
            logger.error("%s", error)

    async def _keep_house(self) -> None:
        idle = 0
        while True:
            await asyncio.sleep(_POLL_SECS)
            busy = self._turn.locked() or self._host.busy
            idle = 0 if busy or self._record.stack else idle + _POLL_SECS
            if self._transient and idle >= _IDLE_SECS:  # The command that started it was killed.
                self._ending.set()
            if not os.fstat(self._lock.fileno()).st_nlink:
                logger.error("the home was deleted, so no command could stop the stack")
                self._ending.set()
            if not self._turn.locked():
                self._polling = asyncio.create_task(self._coordinator.poll())
                await asyncio.wait([self._polling])


async def _until_closed(reader: asyncio.StreamReader) -> None:
    with suppress(OSError):
        await reader.read()
