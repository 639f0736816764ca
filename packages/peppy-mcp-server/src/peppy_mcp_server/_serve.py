"""Runs endpoints on one loopback port, with uvicorn."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ._browsers import BrowserGuard
from ._endpoint import Endpoint
from ._http import HttpApp
from ._profiles import Profile

_HOST = "127.0.0.1"
_DRAIN_SECS = 1.0
_MAX_PIPELINED = 100


class CannotBind(Exception):
    """The port is taken, or not ours to take."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals are the caller's: goals must be cancelled before the port closes.


class _Connection(HttpToolsProtocol):
    """Behind a pipelined request uvicorn misses a disconnect, which must cancel a goal."""

    _answering: Any = None

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if 0 < len(self.pipeline) <= _MAX_PIPELINED:
            self.flow.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.cycle = self._answering  # It tells only this one, by default the newest.
        super().connection_lost(exc)


@asynccontextmanager
async def serve_http(
    endpoints: Sequence[Endpoint],
    port: int,
    *,
    profile: Profile = "full",
    allow_hosts: Iterable[str] = (),
    allow_origins: Iterable[str] = (),
) -> AsyncIterator[list[str]]:
    """Serve for the length of the block, which gets each endpoint's URL. Port 0 picks a free one.

    Leaving the block closes the endpoints, and so cancels their goals. `profile` is for a URL
    that names none. Raises `CannotBind`.
    """
    config = uvicorn.Config(
        HttpApp(endpoints, BrowserGuard(allow_hosts, allow_origins), profile),
        http=_Connection,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than clients keep an idle connection, so that no call meets one that is closing.
        timeout_keep_alive=120,
    )
    try:
        listener = socket.create_server((_HOST, port), backlog=config.backlog)
    except OSError as error:
        raise CannotBind(f"cannot bind {_HOST}:{port}: {os.strerror(error.errno or 0)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    server = _Server(config)
    origin = f"http://{_HOST}:{listener.getsockname()[1]}"
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield [origin + endpoint.path for endpoint in endpoints]
    finally:
        await asyncio.gather(*(endpoint.close() for endpoint in endpoints))
        server.should_exit = True
        await asyncio.wait([serving], timeout=_DRAIN_SECS)
        for connection in list(server.server_state.connections):  # Clients that never read.
            connection.transport.abort()
        await serving
