"""MCP for one endpoint, behind any transport: takes a message and picks the era that answers it."""

import asyncio
import logging
from typing import Any

from . import _jsonrpc as rpc
from ._calls import Origin
from ._endpoint import Endpoint
from ._exchange import Exchange, Reply
from ._headers import SESSION, VERSION
from ._jsonrpc import Request, RpcError
from ._legacy import Legacy, revision_of
from ._limits import MAX_BATCH, busy, has_room, no_room, weight
from ._modern import Modern, is_modern
from ._revision import REVISION
from ._sessions import Sessions

logger = logging.getLogger("peppy.server")

_ACCEPTED = Reply(None, 202)
_AUDITED = {401: "unauthorized", 403: "forbidden", 413: "too_large", 503: "busy"}


class Protocol:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.sessions = Sessions(endpoint)
        self.legacy = Legacy(endpoint, self.sessions)
        self._modern = Modern(endpoint)
        self._held = 0

    async def answer(self, body: bytes, exchange: Exchange) -> Reply:
        try:
            if not has_room(size := weight(body), self._held):
                raise RpcError(rpc.INTERNAL_ERROR, no_room("requests in flight"), status=503)
            message = rpc.decode_message(body)
        except RpcError as error:
            return self.refuse(error, exchange.origin)
        self._held += size
        try:
            if type(message) is list:
                return await self._answer_batch(message, size, exchange)
            return await self._answer(message, size, exchange)
        except RpcError as error:
            return self.refuse(error, exchange.origin)
        finally:
            self._held -= size

    def refuse(self, error: RpcError, origin: Origin, message: Any = None) -> Reply:
        """Those that a guard or a limit causes are audited."""
        if error.status in _AUDITED:
            self.endpoint.audit.turned_away(origin, _AUDITED[error.status], str(error))
        return refusal(error, message)

    async def _answer_batch(self, messages: list[Any], size: int, exchange: Exchange) -> Reply:
        modern = not self.join_legacy(exchange)
        if modern or revision_of(exchange) not in (None, "2025-03-26"):
            raise rpc.invalid_request("send one message at a time: only MCP 2025-03-26 has batches")
        if not 0 < len(messages) <= MAX_BATCH:
            raise rpc.invalid_request(f"a batch holds 1 to {MAX_BATCH} messages")
        answers = (self._answer(each, size, exchange, batched=True) for each in messages)
        replies = await asyncio.gather(*answers)
        bodies = [reply.body for reply in replies if reply.body]
        return Reply(b"[" + b",".join(bodies) + b"]") if bodies else _ACCEPTED

    async def _answer(
        self, message: Any, size: int, exchange: Exchange, batched: bool = False
    ) -> Reply:
        try:
            if rpc.is_response(message) and self.join_legacy(exchange) and exchange.session:
                if take := exchange.session.questions.pop(rpc.id_of(message), None):
                    take(message.get("result"))
                return _ACCEPTED
            request = rpc.as_request(message, size)
            modern, opens = is_modern(request), request.method == "initialize"
            if batched and (modern or opens):
                raise rpc.invalid_request(f"`{request.method}` cannot be sent in this batch")
            # A host whose `server/discover` failed may keep its header for `initialize`.
            modern = modern or not (opens or self.join_legacy(exchange))
            return await self._act(request, self._modern if modern else self.legacy, exchange)
        except RpcError as error:
            return self.refuse(error, exchange.origin, message)
        except Exception:
            logger.exception("a request failed")
            return refusal(RpcError(rpc.INTERNAL_ERROR, "internal error"), message)

    async def _act(self, request: Request, era: Modern | Legacy, exchange: Exchange) -> Reply:
        session = exchange.session
        if request.id is None:
            cancelled = rpc.id_of(request.params, "requestId")
            if session and request.method == "notifications/cancelled" and cancelled is not None:
                session.cancel(cancelled, may_be_early=exchange.origin.transport == "http")
            return _ACCEPTED
        if exchange.stalled:
            raise RpcError(rpc.INTERNAL_ERROR, busy("16 MiB", "of unread answers"))
        work = era.result(request, exchange)
        result = await (session.run(request.id, work) if session else work)
        if result is None:
            exchange.keep_alive()  # A request gets a stream, even one that stays empty.
            return _ACCEPTED
        return Reply(rpc.response(request.id, result))

    def join_legacy(self, exchange: Exchange) -> bool:
        """False if its header asks for the modern era. Else finds the session that it names."""
        headers = exchange.headers or {}
        if headers.get(VERSION) == REVISION.encode():
            return False
        if SESSION in headers:
            exchange.session = self.sessions.find(headers[SESSION])
        return True


def refusal(error: RpcError, message: Any = None) -> Reply:
    return Reply(rpc.error_response(rpc.id_of(message), error), error.status)
