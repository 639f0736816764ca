"""One endpoint on standard input and output: a message on each line, each handled by itself."""

import asyncio
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from ._endpoint import Endpoint
from ._exchange import Exchange
from ._jsonrpc import invalid_request
from ._limits import MAX_BODY_BYTES, TOO_LARGE
from ._profiles import Profile
from ._protocol import Protocol, refusal
from ._sessions import Session

_CHUNK = 2**18
_DRAIN_SECS = 1.0


@contextmanager
def private_stdout() -> Iterator[int]:
    """A descriptor for standard output. What anything else prints there goes to standard error."""
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield output
    finally:
        sys.stdout.flush()
        os.dup2(output, 1)
        os.close(output)


class _Lines(Exchange):
    def __init__(self, profile: Profile, session: Session, writer: asyncio.StreamWriter) -> None:
        super().__init__(profile, None, session)
        self._writer = writer

    def send(self, message: bytes | None) -> None:
        if message and not self._writer.is_closing():
            self._writer.write(message + b"\n")

    async def drain(self) -> None:
        with suppress(ConnectionError):  # Reading ends too, and that stops the server.
            await self._writer.drain()

    def keep_alive(self) -> None:
        pass


@asynccontextmanager
async def serve_stdio(
    endpoint: Endpoint, profile: Profile = "tools", descriptors: tuple[int, int] = (0, 1)
) -> AsyncIterator[asyncio.Future[None]]:
    """Serve for the length of the block, which gets a future that ends with the input.

    Leaving the block closes the endpoint, and so cancels its goals. Raises `ProfileRefused`.
    """
    endpoint.tools(profile)
    # Threads copy to and from a socket, since the loop cannot wait on a file, and making a pipe
    # or a terminal non-blocking would do so for every process that shares it.
    ours, theirs = socket.socketpair()
    _start(_copy_in, descriptors[0], theirs.dup())
    writing = _start(_copy_out, descriptors[1], theirs)
    reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_BODY_BYTES)
    writer.transport.set_write_buffer_limits(MAX_BODY_BYTES)
    protocol, session = Protocol(endpoint), Session(endpoint)
    exchange = _Lines(profile, session, writer)
    running = {asyncio.create_task(protocol.legacy.send_updates(session, exchange))}

    async def answer(line: bytes) -> None:
        exchange.send((await protocol.answer(line, exchange)).body)

    async def read() -> None:
        async for line in _lines(reader):
            if line is None:
                exchange.send(refusal(invalid_request(TOO_LARGE)).body)
            elif not line.isspace():
                running.add(task := asyncio.create_task(answer(line)))
                task.add_done_callback(running.discard)
            await asyncio.sleep(0)  # Each message is begun before the next, which may cancel it.
            await exchange.drain()

    reading = asyncio.create_task(read())
    try:
        yield reading
    finally:
        await endpoint.close()
        reading.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*running, return_exceptions=True), _DRAIN_SECS)
        writer.close()
        await asyncio.to_thread(writing.join, _DRAIN_SECS)
        writer.transport.abort()  # For a host that never reads.


async def _lines(reader: asyncio.StreamReader) -> AsyncIterator[bytes | None]:
    """`None` stands for a line past the limit, which is skipped."""
    skipping = False
    while not reader.at_eof():
        try:
            line = await reader.readuntil()
        except asyncio.IncompleteReadError as last:
            line = last.partial
        except asyncio.LimitOverrunError as overrun:
            await reader.readexactly(overrun.consumed)
            if not skipping:
                yield None
            skipping = True
            continue
        except ConnectionError:
            return
        if line and not skipping:
            yield line
        skipping = False


def _start(
    copy: Callable[[int, socket.socket], None], descriptor: int, end: socket.socket
) -> threading.Thread:
    thread = threading.Thread(target=copy, args=(os.dup(descriptor), end), daemon=True)
    thread.start()
    return thread


def _copy_in(descriptor: int, to: socket.socket) -> None:
    with to, open(descriptor, "rb", buffering=0) as source, suppress(OSError):
        try:
            while chunk := source.read(_CHUNK):
                to.sendall(chunk)
        finally:
            to.shutdown(socket.SHUT_WR)


def _copy_out(descriptor: int, source: socket.socket) -> None:
    with source, suppress(OSError):
        try:
            with open(descriptor, "wb") as to:
                while chunk := source.recv(_CHUNK):
                    to.write(chunk)
                    to.flush()
        finally:
            source.shutdown(socket.SHUT_RDWR)  # With nobody to answer, input is at its end.
