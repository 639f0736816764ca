"""The dispatcher: all that one exposure serves, and the only way to its targets.

It knows no transport and no protocol revision. Its tables are filled from the catalog and from
nothing else, which is what makes the exposure an allowlist.
"""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from peppy_mapping import ActionTool, Catalog, InvalidValue, Resource, ServiceTool
from peppy_schema import Message

from ._jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, RpcError, encode
from ._limits import MAX_OPEN
from ._offload import convert
from ._results import ToolResult
from ._seams import Bridge, Clock
from ._services import ServedService
from ._snapshots import MIME_TYPE, Snapshots
from ._subscriptions import Subscription, Subscriptions
from ._tasks import ServedAction, Task

_SHUTDOWN_WAIT_MS = 3000
_SHUTTING_DOWN = "the server is shutting down"


class NeedsTasks(Exception):
    """The tool is an action, and the client cannot follow a task."""


class Endpoint:
    """Serves one catalog through one bridge per target. Create it on the event loop."""

    def __init__(
        self, catalog: Catalog, bridges: Mapping[str, Bridge], clock: Clock | None = None
    ) -> None:
        self.catalog = catalog
        self.path = catalog.path
        self.subscriptions = Subscriptions()
        self._clock = clock or Clock()
        self._closing = False
        self._calls: set[asyncio.Timeout] = set()
        self._tasks: dict[str, Task] = {}
        self._live: set[Task] = set()
        self._no_live_task = asyncio.Event()

        # The catalog never changes, so its lists are encoded once.
        self.resource_list = msgspec.Raw(encode([*map(_describe_resource, catalog.resources)]))
        tools: list[ServiceTool | ActionTool] = [*catalog.tools, *catalog.tasks]
        self.tool_list = msgspec.Raw(encode([*map(_describe_tool, tools)]))

        self._tools: dict[str, ServedService | ServedAction] = {
            **{t.entry.name: ServedService(t, bridges[t.target]) for t in catalog.tools},
            **{t.entry.name: ServedAction(t, bridges[t.target]) for t in catalog.tasks},
        }
        self._snapshots: dict[str, Snapshots] = {}
        for resource in catalog.resources:
            snapshots = Snapshots(resource, self._clock, self.subscriptions.tell)
            self._snapshots[resource.uri] = snapshots
            bridges[resource.target].subscribe(resource.entry.member, snapshots.offer)

    def read(self, uri: str) -> tuple[msgspec.Raw, int]:
        """The encoded contents of a resource, and for how many more ms they are fresh."""
        if uri not in self._snapshots:
            raise RpcError(INVALID_PARAMS, f"unknown resource `{uri}`", {"uri": uri})
        return self._snapshots[uri].read()

    async def call(self, name: str, arguments: Any, *, tasks: bool) -> ToolResult | Task:
        """Call a tool. `tasks` says whether the client can follow a task."""
        tool = self._tools.get(name)
        if tool is None:
            raise RpcError(INVALID_PARAMS, f"unknown tool `{name}`")
        if isinstance(tool, ServedAction) and not tasks:
            raise NeedsTasks
        try:
            request = await convert(tool.to_request, arguments)
        except InvalidValue as error:
            text = f"invalid arguments for `{name}`; nothing was sent:\n{error}"
            return ToolResult(text, "invalid_arguments", error.issues)
        if self._closing:
            return ToolResult(f"{_SHUTTING_DOWN}; nothing was sent", "shutting_down")
        if isinstance(tool, ServedService):
            return await self._call_service(tool, request)
        if len(self._live) >= MAX_OPEN:
            return _busy("live tasks")
        task = Task(tool, arguments, request, self._clock, self._on_task_change)
        self._tasks[task.id] = task
        self._live.add(task)
        return task

    def task(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            raise RpcError(INVALID_PARAMS, "unknown task: it expired, or was never made here")
        return self._tasks[task_id]

    def listen(
        self, uris: Iterable[str], task_ids: Iterable[str]
    ) -> tuple[Subscription, list[str], dict[str, Task]]:
        """Subscribe to those resources and tasks that exist, and say which they are."""
        if self._closing:
            raise RpcError(INTERNAL_ERROR, _SHUTTING_DOWN)
        known = [uri for uri in dict.fromkeys(uris) if uri in self._snapshots]
        tasks = {key: self._tasks[key] for key in task_ids if key in self._tasks}
        subscription = self.subscriptions.open([*known, *tasks])
        for task_id in tasks:  # It may have asked its question, or ended, already.
            subscription.tell(task_id)
        return subscription, known, tasks

    async def close(self) -> None:
        """Refuse new calls, cancel every goal, wait a little for the stops, and end streams."""
        self._closing = True
        for call in self._calls:
            call.reschedule(asyncio.get_running_loop().time() + 0.5)
        for task in list(self._live):
            task.halt(_SHUTTING_DOWN, _SHUTDOWN_WAIT_MS)
        if self._live:
            self._no_live_task.clear()
            await self._no_live_task.wait()
        self.subscriptions.end_all()

    async def _call_service(self, service: ServedService, request: Message) -> ToolResult:
        if len(self._calls) >= MAX_OPEN:
            return _busy("calls in flight")
        call = asyncio.timeout(None)  # Set only by `close`.
        self._calls.add(call)
        try:
            async with call:
                return await service.call(request)
        except TimeoutError:
            return service.unanswered(_SHUTTING_DOWN, "shutting_down")
        finally:
            self._calls.remove(call)

    def _on_task_change(self, task: Task) -> None:
        self.subscriptions.tell(task.id)
        if task.ended:
            self._live.remove(task)
            self._clock.call_later(task.ttl_ms, lambda: self._tasks.pop(task.id))
            if not self._live:
                self._no_live_task.set()


def _busy(what: str) -> ToolResult:
    return ToolResult(f"the limit of {MAX_OPEN} {what} is reached; nothing was sent", "busy")


def _describe_resource(resource: Resource) -> dict[str, Any]:
    return {
        "uri": resource.uri,
        "name": resource.entry.name,
        "description": resource.entry.description,
        "mimeType": MIME_TYPE,
    }


def _describe_tool(tool: ServiceTool | ActionTool) -> dict[str, Any]:
    published = tool.to_json()
    # Left out, `destructiveHint` means "may be", which is all we know of the other tools.
    annotations = {"readOnlyHint": False}
    if published["operation"] == "read_only":
        annotations = {"readOnlyHint": True, "destructiveHint": False}
    elif published.get("safety_sensitive"):
        annotations["destructiveHint"] = True
    return {
        "name": published["name"],
        "description": published["description"],
        "inputSchema": published["input_schema"],
        "outputSchema": published["output_schema"],
        "annotations": annotations,
    }
