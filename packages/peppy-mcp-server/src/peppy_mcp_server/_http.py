"""Streamable HTTP as an ASGI application: admits and routes a request."""

from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ._bodies import Bodies
from ._browsers import BrowserGuard
from ._endpoint import Endpoint
from ._exchange import Reply
from ._headers import Headers
from ._http_exchange import HttpExchange, origin_of, send_reply
from ._jsonrpc import RpcError, invalid_request
from ._legacy import revision_of
from ._limits import HEAD_TOO_LARGE, MAX_HEAD_BYTES
from ._profiles import PROFILES, Profile, ProfileRefused
from ._protocol import Protocol, refusal
from ._token import BearerToken

_REFUSAL_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 405: [(b"allow", b"POST")]}


class HttpApp:
    """`profile` is for a URL that names none."""

    def __init__(
        self,
        endpoints: Iterable[Endpoint],
        guard: BrowserGuard,
        token: BearerToken | None,
        profile: Profile,
    ):
        self._routes = {endpoint.path.encode(): Protocol(endpoint) for endpoint in endpoints}
        self._guard, self._token, self._profile = guard, token, profile
        self._bodies = Bodies()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = _headers(scope)
        protocol = self._routes.get(scope["raw_path"].removesuffix(b"/"))
        try:
            self._check_access(headers)
            if protocol is None:
                raise invalid_request(
                    "no endpoint here; each is at /<exposure name>/<tag>/mcp", 404
                )
            profile = self._profile_of(scope["query_string"], protocol.endpoint)
            exchange = HttpExchange(profile, headers, scope, receive, send)
            body = await self._bodies.read(receive, headers)
            if scope["method"] == "POST":
                await exchange.respond(protocol.answer(body, exchange))
            else:
                await exchange.respond(_on_session(scope["method"], protocol, exchange))
        except ClientDisconnect:
            pass
        except RpcError as error:
            reply = (
                protocol.refuse(error, origin_of(scope, headers)) if protocol else refusal(error)
            )
            await send_reply(send, reply, _REFUSAL_HEADERS.get(error.status, []))

    def _check_access(self, headers: Headers) -> None:
        if len(b"".join(headers)) + len(b"".join(headers.values())) > MAX_HEAD_BYTES:
            raise invalid_request(HEAD_TOO_LARGE, 431)
        if objection := self._guard.objection(headers):
            raise invalid_request(objection, 403)
        if self._token and not self._token.is_shown(headers):
            raise invalid_request(
                "this endpoint needs its token: `Authorization: Bearer TOKEN`", 401
            )

    def _profile_of(self, query: bytes, endpoint: Endpoint) -> Profile:
        profile = _named_profile(query) or self._profile
        try:
            endpoint.tools(profile)
        except ProfileRefused as error:
            raise invalid_request(str(error)) from None
        return profile


@lru_cache(maxsize=16)
def _named_profile(query: bytes) -> Profile | None:
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    named = {value for key, value in pairs if key == "profile"}
    profile = next((profile for profile in PROFILES if named == {profile}), None)
    if named and profile is None:
        raise invalid_request("`profile` must be `full` or `tools`")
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
