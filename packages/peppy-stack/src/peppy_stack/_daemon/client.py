"""The command line's end of the control socket. It starts a daemon when one is needed."""

import os
import socket
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from peppy_validate import Plan

from .._errors import StackError
from .._token import launch_environment
from . import logs
from .folder import folder, socket_path, take_lock
from .installation import PEPPY, fingerprint
from .messages import Launch, Replies, Say, ShippedNode, Stop
from .record import Record

_START_SECS = 60
_GREETING_SECS = 5


class _Frozen(StackError):
    pass


def launch(plan: Plan, say: Say = lambda text: None) -> None:
    """Return once every instance is healthy. Ctrl-C cancels it. Raises `StackError`."""
    nodes = [ShippedNode.of(node) for node in plan.nodes.values()]
    environment = list(launch_environment().items())
    _ask(Launch(fingerprint(), plan.launcher, nodes, plan.waves, environment), say)


def stop(say: Say = lambda text: None) -> bool:
    """Whether there was a stack to stop. Raises `StackError` if some of it may still run."""
    record = Record.load()
    if record.stack or record.daemon_pid is not None:
        _ask(Stop(), say)
    return bool(record.stack)


def daemon_answers() -> bool:
    try:
        connection = _connect() if folder().exists() else None
    except _Frozen:
        return False
    if connection:
        connection.close()
    return bool(connection)


def _ask(request: Launch | Stop, say: Say) -> None:
    replies = Replies(say)
    cut_off = StackError("the daemon went away; run `peppy stack stop` to clean up")
    with _connect() or _start_daemon() as connection, connection.makefile("rb") as lines:
        try:
            with suppress(ConnectionError):
                connection.sendall(msgspec.json.encode(request) + b"\n")
                _read(lines, replies)
        except KeyboardInterrupt as interrupt:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_WR)  # The daemon stops what it started.
                _read(lines, replies)
            try:
                replies.result(cut_off)
            except StackError as error:
                for line in str(error).split("\n"):
                    say(line)
                raise interrupt from None
    replies.result(cut_off)


def _read(lines: Iterable[bytes], replies: Replies) -> None:
    for line in lines:
        if line.endswith(b"\n"):
            replies.feed(line)


def _connect() -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_GREETING_SECS)
    try:
        with suppress(FileNotFoundError, ConnectionError), socket_path() as path:
            connection.connect(path)
            if connection.recv(1):  # The system accepts for a daemon that is frozen, or ending.
                connection.settimeout(None)
                return connection
    except TimeoutError:
        connection.close()
        pid = Record.load().daemon_pid
        raise _Frozen(
            f"the daemon does not answer; end it with `kill -KILL {pid}`, "
            "and then run `peppy stack stop`"
        ) from None
    connection.close()
    return None


def _start_daemon() -> socket.socket:
    """Or wait for one that is starting, or ending."""
    daemon, log = None, folder() / "daemon.log"
    deadline = time.monotonic() + _START_SECS
    while not (connection := _connect()):
        if (daemon is None or daemon.poll() is not None) and (lock := take_lock()):
            lock.close()
            if daemon:
                raise StackError(f"the daemon did not start\n{logs.quoted(log)}")
            with logs.begin(log) as output:
                daemon = subprocess.Popen(
                    [*PEPPY, "service", "serve", "--for-one-stack"],
                    cwd="/",
                    env=os.environ | {"PEPPY_HOME": str(folder().parent)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        if time.monotonic() > deadline:
            raise StackError(f"the daemon of {folder()} did not answer within {_START_SECS} s")
        time.sleep(0.01)
    return connection
