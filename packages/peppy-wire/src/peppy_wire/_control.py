"""Orders from one daemon to another: one request, and a stream of replies.

They have a Zenoh router of their own, which speaks only mutual TLS. The stack's router also takes
plain connections from any local user, and would pass an order on for them.
"""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import zenoh

from ._caller import QUERY_OPTIONS, call_soon
from ._errors import Unreachable
from ._session import (
    DEFAULT_NAMESPACE,
    TLS_OPEN_SECS,
    Credentials,
    Network,
    Router,
    RouterUnreachable,
    as_bytes,
    close_session,
    direct,
    open_session,
)

Reply = Callable[[bytes], None]

_KEY = "daemon_control"
_TIMEOUT = 7 * 86400.0  # A build may take any time, and a lost link ends the query by itself.


class ControlService(Router):
    """Runs `handle(request, reply)` on the event loop for each request to `tls/<address>`."""

    def __init__(
        self,
        address: str,
        credentials: Credentials,
        handle: Callable[[bytes, Reply], Awaitable[None]],
    ) -> None:
        super().__init__(f"tls/{address}", credentials=credentials)
        self._handle = handle
        self._tasks: set[asyncio.Task[None]] = set()
        loop = asyncio.get_running_loop()
        handler = direct(lambda query: call_soon(loop, self._accept, query))
        self._session.declare_queryable(f"{DEFAULT_NAMESPACE}/{_KEY}", handler)

    def _accept(self, query: zenoh.Query) -> None:
        task = asyncio.create_task(self._answer(query))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, query: zenoh.Query) -> None:
        def reply(payload: bytes) -> None:
            with suppress(zenoh.ZError):  # The other daemon has gone.
                query.reply(query.key_expr, payload)

        with query:
            await self._handle(as_bytes(query.payload), reply)


async def send_control(
    address: str, credentials: Credentials, request: bytes, on_reply: Reply
) -> None:
    """Return when the replies end, as they also do if the link breaks. Raises `Unreachable`."""
    session = await asyncio.to_thread(_connect, address, credentials)
    loop = asyncio.get_running_loop()
    replies: asyncio.Queue[zenoh.Reply | None] = asyncio.Queue()

    def put(reply: zenoh.Reply | None = None) -> None:
        call_soon(loop, replies.put_nowait, reply)

    def send() -> None:
        with suppress(zenoh.ZError):
            session.get(_KEY, direct(put, put), payload=request, timeout=_TIMEOUT, **QUERY_OPTIONS)

    try:
        await asyncio.to_thread(send)
        while reply := await replies.get():
            if reply.ok:
                on_reply(reply.ok.payload.to_bytes())
    finally:
        await asyncio.to_thread(close_session, session)


def _connect(address: str, credentials: Credentials) -> zenoh.Session:
    # Zenoh gives one error for every cause, so these are told apart here.
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), TLS_OPEN_SECS).close()
    except OSError as error:
        raise Unreachable(f"no daemon listens at {address}: {error.strerror or error}") from None
    began = time.monotonic()
    try:
        return open_session(Network((f"tls/{address}",)), credentials)
    except RouterUnreachable:
        if time.monotonic() - began >= TLS_OPEN_SECS:
            raise Unreachable(f"the daemon at {address} does not answer") from None
        raise Unreachable(
            f"the TLS handshake with {address} failed: the two daemons have different "
            f"credentials, or `{host}` is not the host that it was given to listen on"
        ) from None
