"""The MCP revisions that open with `initialize`: decodes a request, asks the endpoint, encodes.

No I/O happens here. Tools and reads need no session, so they also work with no handshake.
"""

from functools import partial
from typing import Any

from . import _jsonrpc as rpc
from ._calls import Caller, client_name
from ._confirmation import can_ask
from ._endpoint import Endpoint, NeedsTasks, unknown_resource
from ._exchange import Exchange
from ._headers import VERSION, mismatch, repeated
from ._in_call import run_in_call
from ._jsonrpc import Request, RpcError, param
from ._overview import introduction, listed, server_info
from ._profiles import USE_TOOLS_PROFILE
from ._results import ToolResult
from ._sessions import Session, Sessions
from ._tasks import Task

_SINCE_2025_06_18 = frozenset({"mode", "elicitation", "outputSchema", "structuredContent", "title"})

# Newest first, each with the keys that it does not have yet.
_UNKNOWN_KEYS: dict[str, frozenset[str]] = {
    "2025-11-25": frozenset(),
    "2025-06-18": frozenset({"mode"}),
    "2025-03-26": _SINCE_2025_06_18,
    "2024-11-05": _SINCE_2025_06_18 | {"annotations", "message"},
}

REVISIONS = tuple(_UNKNOWN_KEYS)


def revision_of(exchange: Exchange) -> str | None:
    """`None` if the client has not said. Raises `RpcError` for one that is not served."""
    stated = exchange.headers.get(VERSION) if exchange.headers else None
    revision = None if stated is None else stated.decode("latin-1").strip()
    if revision is not None and revision not in REVISIONS:
        served = ", ".join(REVISIONS)
        raise rpc.invalid_request(f"MCP {revision} is not served; `initialize` offers {served}")
    return (exchange.session and exchange.session.revision) or revision


class Legacy:
    def __init__(self, endpoint: Endpoint, sessions: Sessions) -> None:
        self._endpoint, self._sessions = endpoint, sessions

    async def result(self, request: Request, exchange: Exchange) -> dict[str, Any]:
        """Raises `RpcError`."""
        _check_headers(request, exchange)
        if request.method == "initialize":
            return self._initialize(request.params, exchange)
        # Who names no revision made no handshake, and has no old parser to upset.
        unknown_keys = _UNKNOWN_KEYS[revision_of(exchange) or REVISIONS[0]]
        match request.method:
            case "tools/call":
                result = await self._call(request, exchange, unknown_keys)
                return rpc.without(unknown_keys, result.to_json())
            case "resources/read":
                resource = await self._endpoint.open(self._uri(request), _caller(request, exchange))
                return {"contents": resource.read()[0].contents}
            case "resources/subscribe" | "resources/unsubscribe":
                if not exchange.session:
                    raise rpc.invalid_request("subscribing needs a session; send `initialize`")
                if request.method == "resources/subscribe":
                    exchange.session.updates.add(self._uri(request))
                else:
                    exchange.session.updates.discard(self._uri(request))
                return {}
            case "ping":
                return {}
        if found := listed(self._endpoint, request, exchange.profile, unknown_keys):
            return found
        raise RpcError(rpc.METHOD_NOT_FOUND, f"unknown method `{request.method}`")

    async def send_updates(self, session: Session, exchange: Exchange) -> None:
        """Tell the client of each change that it subscribed to, until the server stops."""
        with self._endpoint.subscriptions.stream(session.updates) as changes:
            exchange.keep_alive()
            async for uri in changes:
                exchange.send(rpc.notification("notifications/resources/updated", {"uri": uri}))
                await exchange.drain()

    def _initialize(self, params: dict[str, Any], exchange: Exchange) -> dict[str, Any]:
        wanted = param(params, "protocolVersion", str)
        revision = wanted if wanted in REVISIONS else REVISIONS[0]
        unknown_keys, catalog = _UNKNOWN_KEYS[revision], self._endpoint.catalog
        capabilities = rpc.without(unknown_keys, param(params, "capabilities", dict, {}))
        session = exchange.session = exchange.session or self._sessions.open()
        session.revision, session.can_ask = revision, can_ask(capabilities)
        session.client = client_name(params.get("clientInfo"))
        info = rpc.without(unknown_keys, server_info(catalog))
        return {"protocolVersion": revision, "serverInfo": info, **introduction(self._endpoint)}

    def _uri(self, request: Request) -> str:
        uri: str = param(request.params, "uri", str)
        if not self._endpoint.has_resource(uri):
            raise unknown_resource(uri, rpc.UNKNOWN_RESOURCE)
        return uri

    async def _call(
        self, request: Request, exchange: Exchange, unknown_keys: frozenset[str]
    ) -> ToolResult:
        params, session = request.params, exchange.session
        name, arguments = param(params, "name", str), param(params, "arguments", dict, {})
        if session and session.take_early_cancel(request.id):
            return ToolResult("this request's id was cancelled; nothing was sent", "cancelled")
        caller = _caller(request, exchange)
        try:
            outcome = await self._endpoint.call(name, arguments, caller)
        except NeedsTasks:
            problem = "runs as a task, which this client cannot follow; nothing was sent"
            text = f"`{name}` {problem}. To run it inside the call, {USE_TOOLS_PROFILE}"
            return ToolResult(text, "needs_tasks")
        if not isinstance(outcome, Task):
            return outcome
        ending = run_in_call(outcome, request, exchange, self._endpoint.clock, unknown_keys)
        if not (session and outcome.question):
            return await ending
        question_id, form = next(session.question_ids), outcome.question["params"]
        session.questions[question_id] = partial(outcome.answer, by=caller, final=True)
        exchange.send(
            rpc.request(question_id, "elicitation/create", rpc.without(unknown_keys, form))
        )
        try:
            return await ending
        finally:
            if session.questions.pop(question_id, None):  # So that the host closes its form.
                exchange.send(
                    rpc.notification("notifications/cancelled", {"requestId": question_id})
                )


def _caller(request: Request, exchange: Exchange) -> Caller:
    session = exchange.session
    client, asks = (session.client, session.can_ask) if session else (None, False)
    return Caller(exchange.profile, exchange.origin, client, False, asks, request.size)


def _check_headers(request: Request, exchange: Exchange) -> None:
    """These revisions need none, which must not be a way past a proxy that reads them."""
    headers = exchange.headers or {}
    for name, expected in repeated(request).items():
        if name in headers and (wrong := mismatch(headers, name, expected)):
            raise rpc.invalid_request(wrong)
