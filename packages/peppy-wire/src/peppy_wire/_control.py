"""Orders from one daemon to another: one request, and a stream of replies.

They have a Zenoh router of their own, which speaks only mutual TLS. The stack's router also takes
plain connections from any local user, and would pass an order on for them.
"""

import asyncio
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import zenoh

from ._caller import QUERY_OPTIONS
from ._errors import Unreachable
from ._loop import on_loop
from ._session import (
    DEFAULT_NAMESPACE,
    TLS_OPEN_SECS,
    Credentials,
    Network,
    Router,
    RouterUnreachable,
    as_bytes,
    close_session,
    open_session,
)

Reply = Callable[[bytes], None]
ControlHandler = Callable[[bytes, Reply, asyncio.Event], Awaitable[None]]

_KEY = "daemon_control"
_TIMEOUT = 7 * 86400.0  # A build may take any time, and a lost link ends the query by itself.


class ControlService(Router):
    """Runs `handle(request, reply, gone)` on the event loop for each request to `tls/<address>`.

    `gone` is set when the sender gives up, dies or is cut off.
    """

    def __init__(self, address: str, credentials: Credentials, handle: ControlHandler) -> None:
        super().__init__(f"tls/{address}", credentials=credentials)
        self._handle = handle
        self._tasks: set[asyncio.Task[None]] = set()
        loop = asyncio.get_running_loop()
        self._gone: dict[str, asyncio.Event] = {}
        key = f"{DEFAULT_NAMESPACE}/{_KEY}/*"
        self._session.declare_queryable(key, on_loop(loop, self._accept))
        tokens = on_loop(loop, self._on_token)
        self._session.liveliness().declare_subscriber(key, tokens)

    def _on_token(self, sample: zenoh.Sample) -> None:
        gone = self._gone.get(str(sample.key_expr))
        if gone and sample.kind == zenoh.SampleKind.DELETE:
            gone.set()

    def _accept(self, query: zenoh.Query) -> None:
        task = asyncio.create_task(self._answer(query))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, query: zenoh.Query) -> None:
        def reply(payload: bytes) -> None:
            with suppress(zenoh.ZError):  # The other daemon has gone.
                query.reply(query.key_expr, payload)

        key = str(query.key_expr)
        self._gone[key] = asyncio.Event()
        with query:
            try:
                await self._handle(as_bytes(query.payload), reply, self._gone[key])
            finally:
                self._gone.pop(key, None)


async def send_control(
    address: str, credentials: Credentials, request: bytes, on_reply: Reply
) -> None:
    """Return when the replies end, as they also do if the link breaks. Raises `Unreachable`."""
    session = await asyncio.to_thread(_connect, address, credentials)
    replies: asyncio.Queue[zenoh.Reply | None] = asyncio.Queue()
    put = replies.put_nowait
    handler = on_loop(asyncio.get_running_loop(), put, partial(put, None))
    key = f"{_KEY}/{secrets.token_hex(8)}"
    options: dict[str, Any] = {"payload": request, "timeout": _TIMEOUT, **QUERY_OPTIONS}
    try:
        with suppress(zenoh.ZError), session.liveliness().declare_token(key):
            await asyncio.to_thread(lambda: session.get(key, handler, **options))
            while reply := await replies.get():
                if reply.ok:
                    on_reply(reply.ok.payload.to_bytes())
    finally:
        await asyncio.to_thread(close_session, session)


def _connect(address: str, credentials: Credentials) -> zenoh.Session:
    # Zenoh gives one error for every cause, so these are told apart here.
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), TLS_OPEN_SECS).close()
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
