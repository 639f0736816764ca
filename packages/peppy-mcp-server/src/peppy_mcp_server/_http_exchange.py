"""The response to one HTTP request: JSON, or an event stream once there is more than the reply."""

import asyncio
from collections.abc import AsyncIterator, Awaitable

from sse_starlette import EventSourceResponse
from starlette.types import Receive, Scope, Send

from ._calls import Origin
from ._connection import ON_LOST
from ._exchange import Exchange, Reply
from ._headers import SESSION, Headers
from ._interruptible import Interruptible
from ._profiles import Profile


class HttpExchange(Exchange):
    headers: Headers

    def __init__(
        self, profile: Profile, headers: Headers, scope: Scope, receive: Receive, send: Send
    ) -> None:
        super().__init__(profile, origin_of(scope, headers), headers, None)
        self._asgi = scope, receive, send
        self._events: asyncio.Queue[bytes | None] | None = None
        self._connected = Interruptible()
        self._streaming: asyncio.Task[None] | None = None

    async def respond(self, work: Awaitable[Reply]) -> None:
        """Send the reply that `work` gives. It is cancelled if the client goes away."""
        scope, _, send = self._asgi
        scope[ON_LOST] = self._connected.interrupt
        try:
            with self._connected:
                reply = await work
                if self._events:
                    self._events.put_nowait(reply.body)
                    self._events.put_nowait(None)
                    await asyncio.Future()  # The stream's end interrupts this.
                session = [(SESSION, self.session.id.encode())] if self.session else []
                await send_reply(send, reply, session)
        finally:
            if self._streaming:
                self._streaming.cancel()

    def send(self, message: bytes) -> None:
        self._stream().put_nowait(message)

    async def drain(self) -> None:
        await self._stream().join()

    def keep_alive(self) -> None:
        if b"event-stream" in self.headers.get(b"accept", b"") or self._asgi[0]["method"] == "GET":
            self._stream()  # It sends a comment now and then.

    def _stream(self) -> asyncio.Queue[bytes | None]:
        if self._events is None:
            self._events = asyncio.Queue()
            response = EventSourceResponse(_framed(self._events), sep="\n")
            self._streaming = asyncio.create_task(response(*self._asgi))
            self._streaming.add_done_callback(lambda _: self._connected.interrupt())
        return self._events


async def send_reply(send: Send, reply: Reply, headers: list[tuple[bytes, bytes]]) -> None:
    body = reply.body or b""
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    if body:
        headers.append((b"content-type", b"application/json"))
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def origin_of(scope: Scope, headers: Headers) -> Origin:
    client, authorization = scope.get("client"), headers.get(b"authorization")
    address = f"{client[0]}:{client[1]}" if client else None
    return Origin(
        "http", address, None if authorization is None else authorization.decode("latin-1")
    )


async def _framed(events: asyncio.Queue[bytes | None]) -> AsyncIterator[bytes]:
    while message := await events.get():
        yield b"data: " + message + b"\n\n"
        events.task_done()
