"""The tasks of one endpoint: those that are live, and those that have ended and can be read."""

import asyncio
from collections.abc import Callable, Iterable

from peppy_schema import Message, Pointer
from peppy_wire import Outcome

from ._calls import Denied
from ._jsonrpc import INVALID_PARAMS, RpcError
from ._limits import MAX_ENDED_TASKS, MAX_HELD_BYTES, MAX_OPEN, busy, has_room, no_room
from ._seams import Clock, Timer
from ._tasks import ServedAction, Task


class TaskTable:
    def __init__(self, clock: Clock, on_change: Callable[[str], None]) -> None:
        self._clock, self._tell = clock, on_change
        self._live: dict[str, Task] = {}
        self._handed_out: dict[str, Task] = {}
        self._ended: dict[str, tuple[Timer, int]] = {}  # Oldest first, each with its size.
        self._live_bytes = self._ended_bytes = 0
        self._guarded: dict[asyncio.Future[Outcome], tuple[Pointer, Message]] = {}

    def check_room(self, action: ServedAction, request: Message, request_bytes: int) -> None:
        """Raises `Denied`."""
        entry = action.entry
        if len(self._live) >= MAX_OPEN:
            raise Denied("busy", busy(MAX_OPEN, "live tasks"))
        if not has_room(request_bytes, self._live_bytes):
            raise Denied("busy", no_room("arguments in live tasks"))
        if (entry.at, request) in self._guarded.values():
            problem = f"`{entry.name}` is already running with these arguments"
            raise Denied("duplicate", problem)

    def add(self, task: Task, handed_out: bool) -> None:
        self._live[task.id] = task
        self._live_bytes += task.request_bytes
        # Hosts repeat a call that they think was lost. A task that asks first has no goal yet,
        # and a person to catch that. The goal counts even once its task has given up on it.
        if task.goal and task.action.entry.safety_sensitive:
            self._guarded[task.goal.outcome] = task.action.entry.at, task.request
            task.goal.outcome.add_done_callback(self._guarded.pop)
        if handed_out:
            self._handed_out[task.id] = task

    def get(self, task_id: str) -> Task:
        if task_id not in self._handed_out:
            raise RpcError(INVALID_PARAMS, "unknown task: it expired, or was never made here")
        return self._handed_out[task_id]

    def known(self, task_ids: Iterable[str]) -> dict[str, Task]:
        return {key: self._handed_out[key] for key in task_ids if key in self._handed_out}

    def asking(self, task_id: str, action: ServedAction, request: Message) -> Task:
        """The task is our record of the question: once answered, it asks no more."""
        task = None if task_id in self._handed_out else self._live.get(task_id)
        if not (task and task.question and task.action is action and task.request == request):
            problem = "was answered already, has expired, or was asked of another call"
            raise RpcError(INVALID_PARAMS, f"this confirmation {problem}; nothing was sent")
        return task

    async def halt_all(self, cause: str, wait_ms: int) -> None:
        live = list(self._live.values())
        for task in live:
            task.halt(cause, wait_ms)
        if unended := [task.result for task in live if not task.ended]:
            await asyncio.wait(unended)

    def on_change(self, task: Task) -> None:
        self._tell(task.id)
        if not task.ended:
            return
        del self._live[task.id]
        self._live_bytes -= task.request_bytes
        if task.id in self._handed_out:
            size = len(task.message) + len(task.result.result().text)
            timer = self._clock.call_later(task.ttl_ms, lambda: self._forget(task.id))
            self._ended[task.id], self._ended_bytes = (timer, size), self._ended_bytes + size
        while len(self._ended) > MAX_ENDED_TASKS or (
            self._ended_bytes > MAX_HELD_BYTES and len(self._ended) > 1
        ):
            self._forget(next(iter(self._ended)))

    def _forget(self, task_id: str) -> None:
        timer, size = self._ended.pop(task_id)
        timer.cancel()
        self._ended_bytes -= size
        del self._handed_out[task_id]
