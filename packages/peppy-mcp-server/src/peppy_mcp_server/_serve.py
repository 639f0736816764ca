"""Runs endpoints on one loopback port, with uvicorn."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from ._browsers import BrowserGuard
from ._connection import Connection
from ._endpoint import Endpoint
from ._http import HttpApp
from ._profiles import Profile
from ._token import BearerToken

_HOST = "127.0.0.1"
_DRAIN_SECS = 0.8


class CannotBind(Exception):
    """The port is taken, or not ours to take."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals are the caller's: goals must be cancelled before the port closes.


@asynccontextmanager
async def serve_http(
    endpoints: Sequence[Endpoint],
    port: int,
    *,
    profile: Profile = "full",
    token: str | None = None,
    allow_hosts: Iterable[str] = (),
    allow_origins: Iterable[str] = (),
) -> AsyncIterator[list[str]]:
    """Serve for the length of the block, which gets each endpoint's URL. Port 0 picks a free one.

    Leaving the block closes the endpoints, and so cancels their goals. `profile` is for a URL
    that names none. Raises `CannotBind`.
    """
    guard = BrowserGuard(allow_hosts, allow_origins)
    config = uvicorn.Config(
        HttpApp(endpoints, guard, None if token is None else BearerToken(token), profile),
        http=Connection,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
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
