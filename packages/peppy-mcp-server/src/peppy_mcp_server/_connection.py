"""uvicorn's HTTP connection, with the limits that it lacks.

It gathers headers without end, waits for ever for a request that has stalled, and keeps any amount
of unread answers. And behind a pipelined request it misses a disconnect, which must cancel a goal.
It also sends the head and the body of a response apart, which wakes the client twice.
"""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ._limits import HEAD_TOO_LARGE, MAX_HEAD_BYTES, MAX_HELD_BYTES

ON_LOST = "peppy.on_lost"
"""The key in a scope of a function to call on a disconnect. Waiting in `receive` costs a task."""

_MAX_PIPELINED = 100
_SILENCE_SECS = 30
_IDLE_SECS = 120  # Longer than clients keep one, so that no call meets a closing connection.


class _WholeResponses:
    """Stands for the transport, and holds a head back until the body that it announces is there."""

    def __init__(self, connection: "Connection") -> None:
        self._connection, transport = weakref.proxy(connection), connection.transport
        self.close, self.is_closing = transport.close, transport.is_closing
        # Only uvloop's `writelines` is sound. In some releases since 3.12, asyncio's spins for
        # ever on an empty part, and buffers without limit for a client that does not read.
        self._write_all: Callable[[list[bytes]], None] = transport.writelines
        if isinstance(transport, asyncio.Transport):
            self._write_all = lambda parts: transport.write(b"".join(parts))
        self._held: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._held.append(data)
        if not self._connection._answering.expected_content_length:
            held, self._held = self._held, []
            self._write_all(held)


class Connection(HttpToolsProtocol):
    _answering: Any = None
    _unparsed = 0
    """Bytes since the last that ended a head or were part of a body."""
    _incomplete = True
    _paused_at = 0.0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._whole_responses = _WholeResponses(self)
        self._active_at = self.loop.time()
        self._timer = self.loop.call_later(_SILENCE_SECS, self._check_silence)

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(HEAD_TOO_LARGE)
        self._active_at = self.loop.time()

    def on_message_begin(self) -> None:
        self._incomplete = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        super().on_headers_complete()
        if 0 < len(self.pipeline) <= _MAX_PIPELINED:
            self.flow.resume_reading()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._incomplete = False
        super().on_message_complete()
        if not self.pipeline:  # A large body pauses it, and only a read shows a disconnect.
            self.flow.resume_reading()

    def on_response_complete(self) -> None:
        """As uvicorn's, without its timer."""
        self._active_at = self.loop.time()
        if not self.transport.is_closing():
            self.flow.resume_reading()
            if self.pipeline:
                self._start_asgi_task(*self.pipeline.pop())

    def pause_writing(self) -> None:
        """Those who have not read for longest make room."""
        super().pause_writing()
        self._paused_at = self.loop.time()
        peers: Any = self.connections
        stalled = sorted((c for c in peers if c.flow.write_paused), key=lambda c: c._paused_at)
        unread = sum(c.transport.get_write_buffer_size() for c in stalled)
        for connection in stalled:
            if unread > MAX_HELD_BYTES and connection is not self:
                unread -= connection.transport.get_write_buffer_size()
                connection.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.cycle = self._answering  # It tells only this one, by default the newest.
        super().connection_lost(exc)
        if self.cycle and ON_LOST in self.cycle.scope:
            self.cycle.scope[ON_LOST]()

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._answering = cycle
        if cycle.scope["method"] == "POST":
            cycle.transport = self._whole_responses
        super()._start_asgi_task(cycle, app)

    def _check_silence(self) -> None:
        """One timer for the connection, since a timer for each request is costly."""
        silent = self.loop.time() - self._active_at
        if self._incomplete and silent >= _SILENCE_SECS:
            self.transport.abort()
            return
        if not self._incomplete and silent >= _IDLE_SECS and self._answering.response_complete:
            self.transport.close()
        left = _SILENCE_SECS - silent if self._incomplete else _SILENCE_SECS
        self._timer = self.loop.call_later(left, self._check_silence)
