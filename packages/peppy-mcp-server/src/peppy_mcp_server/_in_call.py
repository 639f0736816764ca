"""An action inside the call that started it, for a client that cannot follow a task."""

import asyncio
from itertools import count

from . import _jsonrpc as rpc
from ._exchange import Exchange
from ._results import ToolResult
from ._seams import Clock
from ._tasks import Task

_PROGRESS_INTERVAL_SECS = 0.1
_REPEAT_NS = 5 * 10**9  # Hosts give up on a call that shows no progress.


async def run_in_call(
    task: Task,
    request: rpc.Request,
    exchange: Exchange,
    clock: Clock,
    unknown_keys: frozenset[str] = frozenset(),
) -> ToolResult:
    """Wait for the task to end. Nobody else could stop it, so it is cancelled with the wait."""
    token = rpc.id_of(request.meta, "progressToken")
    steps, told, told_at = count(1), "", clock.now_ns()
    try:
        exchange.keep_alive()
        while token is not None and not task.ended:
            if task.message not in ("", told) or clock.now_ns() - told_at >= _REPEAT_NS:
                told, told_at = task.message, clock.now_ns()
                params = {"progressToken": token, "progress": next(steps)}
                params["message"] = told or "working"
                progress = rpc.without(unknown_keys, params)
                exchange.send(rpc.notification("notifications/progress", progress))
                await exchange.drain()
            await asyncio.wait([task.result], timeout=_PROGRESS_INTERVAL_SECS)
        return await asyncio.shield(task.result)
    finally:
        task.cancel()
