"""MCP revision 2026-07-28 and its tasks extension: decodes a request, asks the endpoint, encodes.

No I/O happens here, and nothing is remembered from one request to the next.
"""

import base64
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from . import _jsonrpc as rpc
from ._endpoint import Endpoint, NeedsTasks
from ._jsonrpc import Request, RequestId, RpcError
from ._tasks import Task

REVISION = "2026-07-28"

_VERSION = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
_TASKS = "io.modelcontextprotocol/tasks"

_CATALOG_CACHE = {"ttlMs": 3_600_000, "cacheScope": "private"}

# The parameter that the `Mcp-Name` header repeats.
_NAMED_BY = {
    "tools/call": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}

Headers = Mapping[bytes, bytes]
"""By lower-case name."""


@dataclass(slots=True)
class Stream:
    """An answer of many messages. The transport calls `close`, however the stream ends."""

    messages: AsyncIterator[bytes]
    close: Callable[[], None]


class Modern:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        catalog = endpoint.catalog
        info = {"name": catalog.name, "version": catalog.tag, "title": catalog.title}
        self._meta = {_SERVER_INFO: msgspec.Raw(rpc.encode(info))}
        capabilities: dict[str, Any] = {"tools": {}, "resources": {"subscribe": True}}
        if catalog.tasks:
            capabilities["extensions"] = {_TASKS: {}}
        discovery = {"supportedVersions": [REVISION], "capabilities": capabilities}
        if catalog.instructions:
            discovery["instructions"] = catalog.instructions
        self._fixed: dict[str, dict[str, Any]] = {
            "server/discover": discovery | _CATALOG_CACHE,
            "tools/list": {"tools": endpoint.tool_list, **_CATALOG_CACHE},
            "resources/list": {"resources": endpoint.resource_list, **_CATALOG_CACHE},
            "resources/templates/list": {"resourceTemplates": [], **_CATALOG_CACHE},
        }

    async def answer(self, request: Request, headers: Headers) -> bytes | Stream | None:
        """`None` for a notification, since none changes anything. Raises `RpcError`."""
        if request.id is None:
            return None
        tasks = _check_envelope(request, headers)
        if request.method == "subscriptions/listen":
            return self._listen(request.id, request.params, tasks)
        return self._response(request.id, await self._result(request.method, request.params, tasks))

    async def _result(self, method: str, params: dict[str, Any], tasks: bool) -> dict[str, Any]:
        match method:
            case "tools/call":
                name, arguments = _param(params, "name", str), _param(params, "arguments", dict, {})
                try:
                    outcome = await self._endpoint.call(name, arguments, tasks=tasks)
                except NeedsTasks:
                    raise _needs_tasks(f"`{name}` runs as a task, so it") from None
                if isinstance(outcome, Task):
                    return {"resultType": "task", **outcome.handle()}
                return outcome.to_json()
            case "resources/read":
                contents, ttl_ms = self._endpoint.read(_param(params, "uri", str))
                return {"contents": contents, "ttlMs": ttl_ms, "cacheScope": "private"}
            case "tasks/get" | "tasks/update" | "tasks/cancel":
                if not tasks:
                    raise _needs_tasks(f"`{method}`")
                task = self._endpoint.task(_param(params, "taskId", str))
                if method == "tasks/get":
                    return task.view()
                if method == "tasks/update":
                    task.answer(_param(params, "inputResponses", dict))
                else:
                    task.cancel()
                return {}
        if method not in self._fixed:
            raise RpcError(rpc.METHOD_NOT_FOUND, f"unknown method `{method}`")
        if params.get("cursor") is not None:
            raise RpcError(rpc.INVALID_PARAMS, "unknown cursor: every list has one page")
        return self._fixed[method]

    def _listen(self, request_id: RequestId, params: dict[str, Any], tasks: bool) -> Stream:
        wanted = _param(params, "notifications", dict)
        uris, task_ids = _strings(wanted, "resourceSubscriptions"), _strings(wanted, "taskIds")
        if task_ids and not tasks:
            raise _needs_tasks("listening to tasks")
        subscription, uris, followed = self._endpoint.listen(uris, task_ids)
        honoured = {"resourceSubscriptions": uris, "taskIds": list(followed)}
        tag = {"_meta": {_SUBSCRIPTION_ID: request_id}}

        async def messages() -> AsyncIterator[bytes]:
            acknowledged = {"notifications": {key: v for key, v in honoured.items() if v}}
            yield rpc.notification("notifications/subscriptions/acknowledged", tag | acknowledged)
            async for key in subscription.changes():
                if key in followed:
                    yield rpc.notification("notifications/tasks", tag | followed[key].view())
                else:
                    yield rpc.notification("notifications/resources/updated", {**tag, "uri": key})
            yield self._response(request_id, tag)

        return Stream(messages(), lambda: self._endpoint.subscriptions.close(subscription))

    def _response(self, request_id: RequestId, result: dict[str, Any]) -> bytes:
        meta = result["_meta"] | self._meta if "_meta" in result else self._meta
        return rpc.response(request_id, {"resultType": "complete", **result, "_meta": meta})


def _check_envelope(request: Request, headers: Headers) -> bool:
    """Returns whether the client declares the tasks extension."""
    meta = request.params.get("_meta")
    if type(meta) is not dict:
        meta = {}
    version, capabilities = meta.get(_VERSION), meta.get(_CAPABILITIES)
    if type(version) is not str or type(capabilities) is not dict:
        legacy = request.params.get("protocolVersion")
        if request.method == "initialize" and type(legacy) is str and legacy != REVISION:
            raise _unsupported(legacy)  # All that an older client can show its user.
        problem = f"`params._meta` must hold `{_VERSION}` and `{_CAPABILITIES}`"
        raise RpcError(rpc.INVALID_PARAMS, problem, malformed=True)
    _check_header(headers, b"mcp-protocol-version", version)
    _check_header(headers, b"mcp-method", request.method)
    if request.method in _NAMED_BY:
        name = request.params.get(_NAMED_BY[request.method])
        if type(name) is str:
            _check_header(headers, b"mcp-name", name)
    if version != REVISION:
        raise _unsupported(version)
    extensions = capabilities.get("extensions")
    return type(extensions) is dict and type(extensions.get(_TASKS)) is dict


def _check_header(headers: Headers, name: bytes, expected: str) -> None:
    """A proxy may have routed or authorised by the header, so it must say what the body says."""
    value = headers.get(name)
    if value is None:
        problem = "is missing"
    else:
        value = value.strip(b" \t")
        if name == b"mcp-name" and value.startswith(b"=?base64?") and value.endswith(b"?="):
            try:
                value = base64.b64decode(value[9:-2], validate=True)
            except ValueError:
                value = None
        if value == expected.encode():
            return
        problem = f"does not match the body's `{expected}`"
    raise RpcError(rpc.HEADER_MISMATCH, f"header {name.decode()} {problem}", malformed=True)


def _param(params: dict[str, Any], name: str, kind: type, default: Any = None) -> Any:
    value = params.get(name)
    value = default if value is None else value
    if type(value) is not kind:
        expected = "a string" if kind is str else "an object" if kind is dict else "an array"
        raise RpcError(rpc.INVALID_PARAMS, f"`{name}` must be {expected}")
    return value


def _strings(params: dict[str, Any], name: str) -> list[str]:
    values: list[str] = _param(params, name, list, [])
    if any(type(value) is not str for value in values):
        raise RpcError(rpc.INVALID_PARAMS, f"`{name}` must hold strings")
    return values


def _needs_tasks(what: str) -> RpcError:
    data: dict[str, Any] = {"requiredCapabilities": {"extensions": {_TASKS: {}}}}
    message = f"{what} needs a client that declares the tasks extension, `{_TASKS}`"
    return RpcError(rpc.MISSING_CAPABILITY, message, data, malformed=True)


def _unsupported(version: str) -> RpcError:
    message = f"this endpoint speaks MCP {REVISION}, not {version}"
    data = {"supported": [REVISION], "requested": version}
    return RpcError(rpc.UNSUPPORTED_VERSION, message, data, malformed=True)
