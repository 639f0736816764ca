"""uvicorn's HTTP connection, with two things that it lacks.

It gathers headers without end. And behind a pipelined request it misses a disconnect, which must
cancel a goal.
"""

from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ._limits import HEAD_TOO_LARGE, MAX_HEAD_BYTES

_MAX_PIPELINED = 100


class Connection(HttpToolsProtocol):
    _answering: Any = None
    _unparsed = 0
    """Bytes since the last that ended a head or were part of a body."""

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(HEAD_TOO_LARGE)

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        super().on_headers_complete()
        if 0 < len(self.pipeline) <= _MAX_PIPELINED:
            self.flow.resume_reading()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def connection_lost(self, exc: Exception | None) -> None:
        self.cycle = self._answering  # It tells only this one, by default the newest.
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)
