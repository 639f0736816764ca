"""The dispatcher: all that one exposure serves, and the only way to its targets.

It knows no transport and no protocol revision. Its tables are filled from the catalog and from
nothing else, which is what makes the exposure an allowlist.
"""

import asyncio
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import msgspec

from peppy_mapping import ActionTool, Catalog, InvalidValue, Resource, ServiceTool
from peppy_schema import Message

from ._jsonrpc import INVALID_PARAMS, RpcError, encode, without
from ._limits import MAX_OPEN
from ._offload import convert
from ._profiles import Profile, Tool, describe, tools_of
from ._results import ToolResult
from ._seams import Bridge, Clock
from ._services import ServedService
from ._snapshots import MIME_TYPE, Snapshots
from ._subscriptions import SHUTTING_DOWN, Subscriptions
from ._tasks import ServedAction, Task

_SHUTDOWN_WAIT_MS = 3000


class NeedsTasks(Exception):
    """The tool is an action, which the `full` profile runs only as a task."""


class Caller(NamedTuple):
    """What a call's client can do."""

    profile: Profile
    follows_tasks: bool = False
    can_ask: bool = False
    """It can put a form to its user."""


class Endpoint:
    """Serves one catalog through one bridge per target. Create it on the event loop."""

    def __init__(
        self, catalog: Catalog, bridges: Mapping[str, Bridge], clock: Clock | None = None
    ) -> None:
        self.catalog = catalog
        self.path = catalog.path
        self.subscriptions = Subscriptions()
        self.clock = clock or Clock()
        self._bridges = bridges
        self._closing = False
        self._calls: set[asyncio.Timeout] = set()
        self._tasks: dict[str, Task] = {}  # Those whose handle a client was given.
        self._live: dict[str, Task] = {}
        self._no_live_task = asyncio.Event()

        # The catalog never changes, so its views are made once and its lists encoded once.
        self.tools = cache(lambda profile: tools_of(catalog, profile))
        self.tool_list = cache(self._tool_list)
        self._served = cache(self._serve)
        self.resource_list = msgspec.Raw(encode([*map(_describe_resource, catalog.resources)]))

        self._snapshots: dict[str, Snapshots] = {}
        for resource in catalog.resources:
            snapshots = Snapshots(resource, self.clock, self.subscriptions.tell)
            self._snapshots[resource.uri] = snapshots
            bridges[resource.target].subscribe(resource.entry.member, snapshots.offer)

    def has_resource(self, uri: str) -> bool:
        return uri in self._snapshots

    def read(self, uri: str) -> tuple[msgspec.Raw, int]:
        """The encoded contents of a resource, and for how many more ms they are fresh."""
        if uri not in self._snapshots:
            raise unknown_resource(uri)
        snapshot, ttl_ms = self._snapshots[uri].read()
        return snapshot.contents, ttl_ms

    async def call(
        self, name: str, arguments: Any, caller: Caller, asking: str | None = None
    ) -> ToolResult | Task:
        """Call a tool. A task is the caller's to hand out, or else to wait for and to cancel.

        With `asking`, the call is a repeat of the one that made that task, and gets it again.
        """
        tool = self._served(name, caller.profile)
        in_call = isinstance(tool, ServedAction) and not caller.follows_tasks
        if in_call and caller.profile == "full":
            raise NeedsTasks
        try:
            request = await convert(tool.to_request, arguments)
        except InvalidValue as error:
            text = f"invalid arguments for `{name}`; nothing was sent:\n{error}"
            return ToolResult(text, "invalid_arguments", error.issues)
        if self._closing:
            return ToolResult(f"{SHUTTING_DOWN}; nothing was sent", "shutting_down")
        if isinstance(tool, ServedService):
            return await self._call_service(tool, request)
        if isinstance(tool, Snapshots):
            return await tool.call()
        if in_call and tool.entry.confirmation_required and not caller.can_ask:
            problem = "needs a person's confirmation, which this client cannot ask for"
            text = f"`{name}` {problem}: it declares no elicitation; nothing was sent"
            return ToolResult(text, "cannot_confirm")
        if in_call and asking is not None:
            return self._asking(asking, tool, request)
        if len(self._live) >= MAX_OPEN:
            return _busy("live tasks")
        task = Task(tool, arguments, request, self.clock, self._on_task_change)
        self._live[task.id] = task
        if not in_call:
            self._tasks[task.id] = task
        return task

    def task(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            raise RpcError(INVALID_PARAMS, "unknown task: it expired, or was never made here")
        return self._tasks[task_id]

    def known_tasks(self, task_ids: Iterable[str]) -> dict[str, Task]:
        return {task_id: self._tasks[task_id] for task_id in task_ids if task_id in self._tasks}

    async def close(self) -> None:
        """Refuse new calls, cancel every goal, wait a little for the stops, and end streams."""
        self._closing = True
        for call in self._calls:
            call.reschedule(asyncio.get_running_loop().time() + 0.5)
        for task in list(self._live.values()):
            task.halt(SHUTTING_DOWN, _SHUTDOWN_WAIT_MS)
        if self._live:
            self._no_live_task.clear()
            await self._no_live_task.wait()
        self.subscriptions.end_all()

    def _tool_list(self, profile: Profile, unknown_keys: frozenset[str]) -> msgspec.Raw:
        """`unknown_keys` are those that the client's revision does not have."""
        described = (describe(name, tool, profile) for name, tool in self.tools(profile).items())
        return msgspec.Raw(encode([without(unknown_keys, tool) for tool in described]))

    def _serve(self, name: str, profile: Profile) -> ServedService | ServedAction | Snapshots:
        tool: Tool | None = self.tools(profile).get(name)
        if tool is None:
            raise RpcError(INVALID_PARAMS, f"unknown tool `{name}`")
        if isinstance(tool, ServiceTool):
            return ServedService(tool, self._bridges[tool.target])
        if isinstance(tool, ActionTool):
            return ServedAction(tool, self._bridges[tool.target], profile)
        return self._snapshots[tool.uri]

    def _asking(self, task_id: str, action: ServedAction, request: Message) -> Task:
        """The task is our record of the question: once answered, it asks no more."""
        task = self._live.get(task_id)
        if not task or task_id in self._tasks or not task.asks_to_send(action, request):
            problem = "was answered already, has expired, or was asked of another call"
            raise RpcError(INVALID_PARAMS, f"this confirmation {problem}; nothing was sent")
        return task

    async def _call_service(self, service: ServedService, request: Message) -> ToolResult:
        if len(self._calls) >= MAX_OPEN:
            return _busy("calls in flight")
        call = asyncio.timeout(None)  # Set only by `close`.
        self._calls.add(call)
        try:
            async with call:
                return await service.call(request)
        except TimeoutError:
            return service.unanswered(SHUTTING_DOWN, "shutting_down")
        finally:
            self._calls.remove(call)

    def _on_task_change(self, task: Task) -> None:
        self.subscriptions.tell(task.id)
        if task.ended:
            del self._live[task.id]
            if task.id in self._tasks:
                self.clock.call_later(task.ttl_ms, lambda: self._tasks.pop(task.id))
            if not self._live:
                self._no_live_task.set()


def unknown_resource(uri: str, code: int = INVALID_PARAMS) -> RpcError:
    return RpcError(code, f"unknown resource `{uri}`", {"uri": uri})


def _busy(what: str) -> ToolResult:
    return ToolResult(f"the limit of {MAX_OPEN} {what} is reached; nothing was sent", "busy")


def _describe_resource(resource: Resource) -> dict[str, Any]:
    return {
        "uri": resource.uri,
        "name": resource.entry.name,
        "description": resource.entry.description,
        "mimeType": MIME_TYPE,
    }
