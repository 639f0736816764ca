"""Streamable HTTP as an ASGI application: routes a request and reads its body."""

from collections.abc import Iterable
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ._browsers import BrowserGuard
from ._endpoint import Endpoint
from ._exchange import Reply
from ._headers import Headers
from ._http_exchange import HttpExchange
from ._jsonrpc import RpcError, invalid_request
from ._legacy import revision_of
from ._limits import MAX_BODY_BYTES, TOO_LARGE
from ._profiles import PROFILES, Profile, ProfileRefused
from ._protocol import Protocol, refusal


class HttpApp:
    """`profile` is for a URL that names none."""

    def __init__(self, endpoints: Iterable[Endpoint], guard: BrowserGuard, profile: Profile):
        self._routes = {endpoint.path.encode(): Protocol(endpoint) for endpoint in endpoints}
        self._guard, self._profile = guard, profile

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = _headers(scope)
        try:
            protocol = self._route(scope, headers)
            profile = self._profile_of(scope["query_string"], protocol.endpoint)
            exchange = HttpExchange(profile, headers, scope, receive, send)
            body = await _body(Request(scope, receive), headers)
            if scope["method"] == "POST":
                await exchange.respond(protocol.answer(body, exchange))
            else:
                await exchange.respond(_on_session(scope["method"], protocol, exchange))
        except ClientDisconnect:
            pass
        except RpcError as error:
            allow = {"allow": "POST"} if error.status == 405 else None
            response = Response(refusal(error).body, error.status, allow, "application/json")
            await response(scope, receive, send)

    def _route(self, scope: Scope, headers: Headers) -> Protocol:
        if objection := self._guard.objection(headers):
            raise invalid_request(objection, 403)
        protocol = self._routes.get(scope["raw_path"].removesuffix(b"/"))
        if protocol is None:
            raise invalid_request("no endpoint here; each is at /<exposure name>/<tag>/mcp", 404)
        return protocol

    def _profile_of(self, query: bytes, endpoint: Endpoint) -> Profile:
        pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True) if query else ()
        named = {value for key, value in pairs if key == "profile"} or {self._profile}
        profile = next((profile for profile in PROFILES if named == {profile}), None)
        if profile is None:
            raise invalid_request("`profile` must be `full` or `tools`")
        try:
            endpoint.tools(profile)
        except ProfileRefused as error:
            raise invalid_request(str(error)) from None
        return profile


async def _on_session(method: str, protocol: Protocol, exchange: HttpExchange) -> Reply:
    """GET opens a session's stream of updates, and DELETE ends the session."""
    if (
        method not in ("GET", "DELETE")
        or not protocol.join_legacy(exchange)
        or not exchange.session
    ):
        raise invalid_request("an MCP endpoint takes POST requests", 405)
    revision_of(exchange)
    session = exchange.session
    if method == "DELETE":
        protocol.sessions.end(session)
    else:
        await session.run(None, protocol.legacy.send_updates(session, exchange))
    return Reply(None)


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
        raise invalid_request(TOO_LARGE, 413)
    return b"".join(chunks)
