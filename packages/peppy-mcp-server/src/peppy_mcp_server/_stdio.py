"""One endpoint on standard input and output: a message on each line, each handled by itself."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ._calls import Origin
from ._descriptors import as_socket
from ._endpoint import Endpoint
from ._exchange import Exchange
from ._jsonrpc import invalid_request
from ._limits import MAX_BODY_BYTES, TOO_LARGE
from ._profiles import Profile
from ._protocol import Protocol
from ._sessions import Session

logger = logging.getLogger("peppy.server")

_DRAIN_SECS = 1.0


class _Lines(Exchange):
    def __init__(self, profile: Profile, session: Session, writer: asyncio.StreamWriter) -> None:
        super().__init__(profile, Origin("stdio"), None, session)
        self._writer = writer

    def send(self, message: bytes | None) -> None:
        if message and not self._writer.is_closing():
            self._writer.write(message + b"\n")

    async def drain(self) -> None:
        with suppress(ConnectionError):  # Reading ends too, and that stops the server.
            await self._writer.drain()

    def keep_alive(self) -> None:
        pass

    async def wait_for_room(self) -> None:
        """Briefly and once: a cancel or the end of input may be next."""
        unread = self._writer.transport.get_write_buffer_size
        if unread() > MAX_BODY_BYTES and not self.stalled:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.drain(), _DRAIN_SECS)
        self.stalled = unread() > MAX_BODY_BYTES


@asynccontextmanager
async def serve_stdio(
    endpoint: Endpoint, profile: Profile = "tools", descriptors: tuple[int, int] = (0, 1)
) -> AsyncIterator[asyncio.Future[None]]:
    """Serve for the length of the block, which gets a future that ends with the input.

    Leaving the block closes the endpoint, and so cancels its goals. Raises `ProfileRefused`.
    """
    endpoint.tools(profile)
    ours, writing = as_socket(*descriptors)
    reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_BODY_BYTES)
    writer.transport.set_write_buffer_limits(MAX_BODY_BYTES, MAX_BODY_BYTES)
    protocol, session = Protocol(endpoint), Session(endpoint)
    exchange = _Lines(profile, session, writer)
    running = {asyncio.create_task(protocol.legacy.send_updates(session, exchange))}

    async def answer(line: bytes) -> None:
        exchange.send((await protocol.answer(line, exchange)).body)

    async def read() -> None:
        async for line in _lines(reader):
            await exchange.wait_for_room()
            if line is None:
                exchange.send(
                    protocol.refuse(invalid_request(TOO_LARGE, 413), exchange.origin).body
                )
            elif not line.isspace():
                running.add(task := asyncio.create_task(answer(line)))
                task.add_done_callback(running.discard)
            await asyncio.sleep(0)  # Each message is begun before the next, which may cancel it.

    reading = asyncio.create_task(read())
    try:
        yield reading
    finally:
        await endpoint.close()
        reading.cancel()
        deadline = time.monotonic() + _DRAIN_SECS
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*running, return_exceptions=True), _DRAIN_SECS)
        writer.close()
        await asyncio.to_thread(writing.join, max(deadline - time.monotonic(), 0.1))
        if writing.is_alive():
            logger.warning("the host does not read its answers, so the last ones are lost")
        writer.transport.abort()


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
