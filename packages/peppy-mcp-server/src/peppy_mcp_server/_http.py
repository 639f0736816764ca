"""Streamable HTTP as an ASGI application: routes, frames and picks the status."""

import asyncio
import logging
from collections.abc import Iterable

from sse_starlette import EventSourceResponse
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from . import _jsonrpc as rpc
from ._browsers import BrowserGuard
from ._endpoint import Endpoint
from ._jsonrpc import RpcError
from ._limits import MAX_BODY_BYTES
from ._modern import Headers, Modern, Stream

logger = logging.getLogger("peppy.server")

# Watching for a disconnect costs a task, and most requests are answered sooner than this.
_WATCH_AFTER_SECS = 0.02


class _Refusal(Exception):
    """A request that is turned away before any message is read."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class HttpApp:
    def __init__(self, endpoints: Iterable[Endpoint], guard: BrowserGuard) -> None:
        self._routes = {endpoint.path.encode(): Modern(endpoint) for endpoint in endpoints}
        self._guard = guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            headers = _headers(scope)
            era = self._route(scope, headers)
            body = await _body(Request(scope, receive), headers)
            answer = await _answer(era, body, headers, receive)
        except ClientDisconnect:
            return
        except _Refusal as refusal:
            answer = _error(refusal.status, None, RpcError(rpc.INVALID_REQUEST, str(refusal)))
            if refusal.status == 405:
                answer.headers["allow"] = "POST"
        if isinstance(answer, Response):
            await answer(scope, receive, send)
            return
        events = (b"data: " + message + b"\n\n" async for message in answer.messages)
        try:
            await EventSourceResponse(events, sep="\n")(scope, receive, send)
        finally:
            answer.close()

    def _route(self, scope: Scope, headers: Headers) -> Modern:
        if objection := self._guard.objection(headers):
            raise _Refusal(403, objection)
        era = self._routes.get(scope["raw_path"].removesuffix(b"/"))
        if era is None:
            raise _Refusal(404, "no endpoint here; each is at /<exposure name>/<tag>/mcp")
        if scope["method"] != "POST":
            raise _Refusal(405, "an MCP endpoint takes POST requests")
        return era


def _headers(scope: Scope) -> Headers:
    """A repeated header is joined as HTTP says, so that no check sees only one of its values."""
    headers: dict[bytes, bytes] = {}
    for name, value in scope["headers"]:
        headers[name] = headers[name] + b", " + value if name in headers else value
    return headers


async def _body(request: Request, headers: Headers) -> bytes:
    declared, size, chunks = int(headers.get(b"content-length", 0)), 0, []
    if declared <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_BODY_BYTES:
                break
    if max(declared, size) > MAX_BODY_BYTES:
        raise _Refusal(413, "the request body is larger than the limit of 16 MiB")
    return b"".join(chunks)


async def _answer(
    era: Modern, body: bytes, headers: Headers, receive: Receive
) -> Response | Stream:
    message = None
    try:
        message = rpc.decode_message(body)
        with _CancelOnDisconnect(receive):
            answer = await era.answer(rpc.as_request(message), headers)
    except RpcError as error:
        status = 400 if error.malformed else 404 if error.code == rpc.METHOD_NOT_FOUND else 200
        return _error(status, rpc.id_of(message), error)
    except ClientDisconnect:
        raise
    except Exception:
        logger.exception("a request failed")
        return _error(200, rpc.id_of(message), RpcError(rpc.INTERNAL_ERROR, "internal error"))
    if answer is None:
        return Response(status_code=202)
    return answer if isinstance(answer, Stream) else Response(answer, media_type="application/json")


def _error(status: int, request_id: rpc.RequestId | None, error: RpcError) -> Response:
    return Response(rpc.error_response(request_id, error), status, media_type="application/json")


class _CancelOnDisconnect:
    """Interrupts the block with `ClientDisconnect` when the client goes away."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._watcher: asyncio.Task[None] | None = None

    def __enter__(self) -> None:
        self._request = asyncio.current_task()
        self._timer = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECS, self._start)

    def __exit__(self, kind: object, *_: object) -> None:
        self._timer.cancel()
        if self._watcher and not self._watcher.cancel() and kind is asyncio.CancelledError:
            raise ClientDisconnect

    def _start(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        await self._receive()  # The body has been read, so only a disconnect can follow.
        if self._request:
            self._request.cancel()
