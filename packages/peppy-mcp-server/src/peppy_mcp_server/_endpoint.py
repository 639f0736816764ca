"""The dispatcher: all that one exposure serves, and the only way to its targets.

It knows no transport and no protocol revision. Its tables are filled from the catalog and from
nothing else, which is what makes the exposure an allowlist.
"""

import asyncio
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import msgspec

from peppy_mapping import ActionTool, Catalog, InvalidValue, Resource, ServiceTool
from peppy_schema import CallRecord, Message

from ._audit import Audit, Event, Record, Trail
from ._calls import Call, Caller, Denied, Middleware, consult
from ._interruptible import Interruptible
from ._jsonrpc import INVALID_PARAMS, REFUSED, RpcError, decode_message, encode, without
from ._limits import MAX_OPEN, busy
from ._offload import convert
from ._profiles import Profile, describe, tools_of
from ._results import ToolResult
from ._seams import Bridge, Clock
from ._services import ServedService
from ._snapshots import MIME_TYPE, Snapshots
from ._subscriptions import SHUTTING_DOWN, Subscriptions
from ._task_table import TaskTable
from ._tasks import ServedAction, Task

_SHUTDOWN_WAIT_MS = 3000

_Served = ServedService | ServedAction | Snapshots | Record


class NeedsTasks(Exception):
    """The tool is an action, which the `full` profile runs only as a task."""


class Endpoint:
    """Serves one catalog through one bridge per target. Create it on the event loop."""

    def __init__(
        self,
        catalog: Catalog,
        bridges: Mapping[str, Bridge],
        clock: Clock | None = None,
        *,
        middleware: Middleware | None = None,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        self.catalog = catalog
        self.path = catalog.path
        self.capabilities: dict[str, Any] = {"tools": {}, "resources": {"subscribe": True}}
        self.subscriptions = Subscriptions()
        self.clock = clock or Clock()
        self.tasks = TaskTable(self.clock, self.subscriptions.tell)
        self.audit = Audit(catalog, self.clock, on_event)
        self._bridges, self._middleware = bridges, middleware
        self._closing = False
        self._calls: set[Interruptible] = set()

        # The catalog never changes, so its views are made once and its lists encoded once.
        self.tools = cache(lambda profile: tools_of(catalog, profile))
        self.tool_list = cache(self._tool_list)
        self._served = cache(self._serve)
        self.resource_list = msgspec.Raw(encode([*map(_describe_resource, catalog.resources)]))

        self._snapshots = {
            each.uri: Snapshots(each, bridges[each.target], self.clock, self.subscriptions.tell)
            for each in catalog.resources
        }

    def has_resource(self, uri: str) -> bool:
        return uri in self._snapshots

    async def open(self, uri: str, caller: Caller) -> Snapshots:
        """A resource, if this caller may read it. Raises `RpcError`."""
        if (snapshots := self._snapshots.get(uri)) is None:
            raise unknown_resource(uri)
        if self._middleware:
            try:
                await consult(self._middleware, self._seen(snapshots.name, {}, caller, True))
            except Denied as denied:
                Trail(self.audit, caller, snapshots.name, {}).refused(denied.code, denied)
                raise RpcError(REFUSED, str(denied), {"uri": uri}) from None
        return snapshots

    async def call(
        self, name: str, arguments: Any, caller: Caller, asking: str | None = None
    ) -> ToolResult | Task:
        """Call a tool. A task is the caller's to hand out, or else to wait for and to cancel.

        With `asking`, the call is a repeat of the one that made that task, and gets it again.
        """
        trail = Trail(self.audit, caller, name, arguments)
        if name not in self.tools(caller.profile):
            trail.refused("unknown_tool")
            raise RpcError(INVALID_PARAMS, f"unknown tool `{name}`")
        trail.tool, tool = self._served(name, caller.profile)
        try:
            request = await self._admit(name, trail.tool, tool, arguments, caller)
            if not isinstance(tool, ServedAction):
                trail.answered(result := await self._run(tool, request, trail))
                return result
            if asking is None or caller.follows_tasks:
                return self._start(tool, arguments, request, caller, trail)
            return self.tasks.asking(asking, tool, request)
        except Denied as denied:
            trail.refused(denied.code, denied)
            return ToolResult(str(denied), denied.code, denied.issues)
        except NeedsTasks:
            trail.refused("needs_tasks")
            raise
        except RpcError as error:
            trail.refused("invalid_confirmation", error)
            raise
        except asyncio.CancelledError:
            trail.note("call", "interrupted", "its client cancelled or left before the answer")
            raise

    async def close(self) -> None:
        """Refuse new calls, cancel every goal, wait a little for the stops, and end streams."""
        self._closing = True
        for call in self._calls:
            asyncio.get_running_loop().call_later(0.5, call.interrupt)
        await self.tasks.halt_all(SHUTTING_DOWN, _SHUTDOWN_WAIT_MS)
        self.subscriptions.end_all()

    def _tool_list(self, profile: Profile, unknown_keys: frozenset[str]) -> msgspec.Raw:
        """`unknown_keys` are those that the client's revision does not have."""
        tools = self.tools(profile).items()
        described = (describe(name, tool, profile) for name, (_, tool) in tools)
        return msgspec.Raw(encode([without(unknown_keys, tool) for tool in described]))

    def _serve(self, name: str, profile: Profile) -> tuple[str, _Served]:
        written, tool = self.tools(profile)[name]
        if isinstance(tool, ServiceTool):
            return written, ServedService(tool, self._bridges[tool.target])
        if isinstance(tool, ActionTool):
            return written, ServedAction(tool, self._bridges[tool.target], profile)
        if isinstance(tool, CallRecord):
            return written, self.audit.record
        return written, self._snapshots[tool.uri]

    async def _admit(
        self, name: str, written: str, tool: _Served, arguments: Any, caller: Caller
    ) -> Message:
        """The request for the provider. Raises `Denied` or `NeedsTasks`."""
        in_call = tool if isinstance(tool, ServedAction) and not caller.follows_tasks else None
        if in_call and caller.profile == "full":
            raise NeedsTasks
        try:
            request = await convert(tool.to_request, arguments)
        except InvalidValue as error:
            raise Denied("invalid_arguments", f"invalid arguments for `{name}`", error) from None
        if self._middleware:
            await consult(self._middleware, self._seen(written, arguments, caller, False))
        if self._closing:
            raise Denied("shutting_down", SHUTTING_DOWN)
        if in_call and in_call.entry.confirmation_required and not caller.can_ask:
            problem = "needs a person's confirmation, which this client cannot ask for"
            raise Denied("cannot_confirm", f"`{name}` {problem}: it declares no elicitation")
        return request

    def _seen(self, name: str, arguments: Any, caller: Caller, is_read: bool) -> Call:
        transport, authorization = caller.origin.transport, caller.origin.authorization
        arguments = decode_message(encode(arguments))  # A copy: forms and logs show the original.
        return Call(self.path, name, arguments, authorization, transport, caller.client, is_read)

    async def _run(
        self, tool: ServedService | Snapshots | Record, request: Message, trail: Trail
    ) -> ToolResult:
        if not isinstance(tool, ServedService):
            return await tool.call()
        if len(self._calls) >= MAX_OPEN:
            raise Denied("busy", busy(MAX_OPEN, "calls in flight"))
        if tool.entry.operation == "mutating":
            trail.put_on_record()
        self._calls.add(call := Interruptible())  # Only by `close`.
        try:
            with call:
                return await tool.call(request)
            return tool.unanswered(SHUTTING_DOWN, "shutting_down")
        finally:
            self._calls.remove(call)

    def _start(
        self, action: ServedAction, arguments: Any, request: Message, caller: Caller, trail: Trail
    ) -> Task:
        size = caller.request_bytes
        self.tasks.check_room(action, request, size)
        trail.put_on_record()
        task = Task(action, arguments, request, size, trail, self.clock, self.tasks.on_change)
        self.tasks.add(task, handed_out=caller.follows_tasks)
        return task


def unknown_resource(uri: str, code: int = INVALID_PARAMS) -> RpcError:
    return RpcError(code, f"unknown resource `{uri}`", {"uri": uri})


def _describe_resource(resource: Resource) -> dict[str, Any]:
    return {
        "uri": resource.uri,
        "name": resource.entry.name,
        "description": resource.entry.description,
        "mimeType": MIME_TYPE,
    }
