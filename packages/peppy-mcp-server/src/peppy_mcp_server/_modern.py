"""MCP revision 2026-07-28 and its tasks extension: decodes a request, asks the endpoint, encodes.

No I/O happens here, and nothing is remembered from one request to the next.
"""

from typing import Any

import msgspec

from . import _jsonrpc as rpc
from ._calls import Caller, client_name
from ._confirmation import KEY, can_ask
from ._endpoint import Endpoint, NeedsTasks
from ._exchange import Exchange
from ._headers import VERSION, Headers, mismatch, repeated
from ._in_call import run_in_call
from ._jsonrpc import Request, RequestId, RpcError, param
from ._overview import introduction, listed, server_info
from ._profiles import USE_TOOLS_PROFILE
from ._revision import CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION, REVISION, STATUS, TASKS
from ._subscriptions import SHUTTING_DOWN
from ._tasks import Task

_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"

_CATALOG_CACHE = {"ttlMs": 3_600_000, "cacheScope": "private"}


def is_modern(request: Request) -> bool:
    meta = request.meta
    return PROTOCOL_VERSION in meta or CAPABILITIES in meta or request.method == "server/discover"


class Modern:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        catalog = endpoint.catalog
        self._meta = {_SERVER_INFO: msgspec.Raw(rpc.encode(server_info(catalog)))}
        extensions: dict[str, Any] = {"extensions": {TASKS: {}}} if catalog.tasks else {}
        self._discovery = {"supportedVersions": [REVISION], **introduction(endpoint, **extensions)}

    async def result(self, request: Request, exchange: Exchange) -> dict[str, Any]:
        """Raises `RpcError`."""
        capabilities = _check_envelope(request, exchange.headers)
        extensions = capabilities.get("extensions")
        tasks = type(extensions) is dict and type(extensions.get(TASKS)) is dict
        client, asks = client_name(request.meta.get(CLIENT_INFO)), can_ask(capabilities)
        caller = Caller(exchange.profile, exchange.origin, client, tasks, asks, request.size)
        result = await self._result(request, caller, exchange)
        meta = result["_meta"] | self._meta if "_meta" in result else self._meta
        return {"resultType": "complete", **result, "_meta": meta}

    async def _result(self, request: Request, caller: Caller, exchange: Exchange) -> dict[str, Any]:
        method, params = request.method, request.params
        match method:
            case "tools/call":
                return await self._call(request, caller, exchange)
            case "resources/read":
                resource = await self._endpoint.open(param(params, "uri", str), caller)
                if request.meta.get(STATUS) is True:
                    status = {STATUS: resource.status()}
                    return {"contents": [], "ttlMs": 0, "cacheScope": "private", "_meta": status}
                snapshot, ttl_ms = resource.read()
                return {"contents": snapshot.contents, "ttlMs": ttl_ms, "cacheScope": "private"}
            case "tasks/get" | "tasks/update" | "tasks/cancel":
                if not caller.follows_tasks:
                    raise _needs_tasks(f"`{method}`")
                task = self._endpoint.tasks.get(param(params, "taskId", str))
                if method == "tasks/get":
                    return task.view()
                if method == "tasks/update":
                    task.answer(param(params, "inputResponses", dict).get(KEY), caller)
                else:
                    task.cancel()
                return {}
            case "subscriptions/listen":
                wanted = param(params, "notifications", dict)
                return await self._listen(request.id, wanted, caller, exchange)
            case "server/discover":
                return self._discovery | _CATALOG_CACHE
        if result := listed(self._endpoint, request, caller.profile, frozenset()):
            return result | _CATALOG_CACHE
        raise RpcError(rpc.METHOD_NOT_FOUND, f"unknown method `{method}`", status=404)

    async def _call(self, request: Request, caller: Caller, exchange: Exchange) -> dict[str, Any]:
        params = request.params
        name, arguments = param(params, "name", str), param(params, "arguments", dict, {})
        if (state := params.get("requestState")) is not None and type(state) is not str:
            state = ""  # That of no question.
        try:
            outcome = await self._endpoint.call(name, arguments, caller, state)
        except NeedsTasks:
            instead = f"; to run it inside the call, {USE_TOOLS_PROFILE}"
            raise _needs_tasks(f"`{name}` runs as a task, so it", instead) from None
        if not isinstance(outcome, Task):
            return outcome.to_json()
        if caller.follows_tasks:
            return {"resultType": "task", **outcome.handle()}
        # Without the state of our question, an answer is to one that was never asked.
        if state is not None and type(responses := params.get("inputResponses")) is dict:
            outcome.answer(responses.get(KEY), caller)
        if outcome.question:
            asked = {"inputRequests": {KEY: outcome.question}, "requestState": outcome.id}
            return {"resultType": "input_required", **asked}
        return (await run_in_call(outcome, request, exchange, self._endpoint.clock)).to_json()

    async def _listen(
        self, request_id: RequestId | None, wanted: Any, caller: Caller, exchange: Exchange
    ) -> dict[str, Any]:
        uris, task_ids = _strings(wanted, "resourceSubscriptions"), _strings(wanted, "taskIds")
        if task_ids and not caller.follows_tasks:
            raise _needs_tasks("listening to tasks")
        uris = list(filter(self._endpoint.has_resource, dict.fromkeys(uris)))
        tasks = self._endpoint.tasks.known(task_ids)
        honoured = {"resourceSubscriptions": uris, "taskIds": list(tasks)}
        tag = {"_meta": {_SUBSCRIPTION_ID: request_id}}

        def notify(method: str, params: dict[str, Any]) -> None:
            exchange.send(rpc.notification(f"notifications/{method}", tag | params))

        subscription = self._endpoint.subscriptions.new()
        with self._endpoint.subscriptions.stream(subscription) as changes:
            try:
                for key in (*uris, *tasks):
                    subscription.add(key)
                for task_id in tasks:  # It may have asked its question, or ended, already.
                    subscription.tell(task_id)
                acknowledged = {kind: keys for kind, keys in honoured.items() if keys}
                notify("subscriptions/acknowledged", {"notifications": acknowledged})
                async for key in changes:
                    if key in tasks:
                        notify("tasks", tasks[key].view())
                    else:
                        notify("resources/updated", {"uri": key})
                    await exchange.drain()
            finally:
                subscription.clear()
        if exchange.origin.transport == "stdio":  # No stream closes, so the end is announced.
            notify("cancelled", {"requestId": request_id, "reason": SHUTTING_DOWN})
        return tag


def _check_envelope(request: Request, headers: Headers | None) -> dict[str, Any]:
    """Returns the client's capabilities."""
    meta = request.meta
    version, capabilities = meta.get(PROTOCOL_VERSION), meta.get(CAPABILITIES)
    if type(version) is not str or type(capabilities) is not dict:
        problem = f"`params._meta` must hold `{PROTOCOL_VERSION}` and `{CAPABILITIES}`"
        raise RpcError(rpc.INVALID_PARAMS, problem, status=400)
    if headers is not None:
        for name, expected in {VERSION: version, **repeated(request)}.items():
            if wrong := mismatch(headers, name, expected):
                raise RpcError(rpc.HEADER_MISMATCH, wrong, status=400)
    if version != REVISION:
        message = f"this endpoint speaks MCP {REVISION}, not {version}"
        data = {"supported": [REVISION], "requested": version}
        raise RpcError(rpc.UNSUPPORTED_VERSION, message, data, status=400)
    return capabilities


def _strings(params: dict[str, Any], name: str) -> list[str]:
    values: list[str] = param(params, name, list, [])
    if any(type(value) is not str for value in values):
        raise RpcError(rpc.INVALID_PARAMS, f"`{name}` must hold strings")
    return values


def _needs_tasks(what: str, instead: str = "") -> RpcError:
    data: dict[str, Any] = {"requiredCapabilities": {"extensions": {TASKS: {}}}}
    message = f"{what} needs a client that declares the tasks extension, `{TASKS}`{instead}"
    return RpcError(rpc.MISSING_CAPABILITY, message, data, status=400)
