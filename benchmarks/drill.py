"""Times each fault to the provider's stop and the server's exit: `uv run benchmarks/drill.py`.

The router, the provider and the server are processes, new for each run. Both ends of a time are
read from CLOCK_MONOTONIC. The provider stops as soon as its goal is told to, so a real robot's
braking comes on top.
"""

import asyncio
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

import uvloop

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.actors import CAMERA_1080P, CAMERA_OFF
from support.stage import FRAME, FRAME_URI, RECORD, SWITCH, Stage

RUNS = 3
DEADLINE_SECS = 0.5
GOAL = "endless"
FAST_CAMERA = {"topic": {"update": {"max_hz": 30}}}
STDIO = {"stdio": True}


@dataclass
class Fault:
    name: str
    cause: Callable[[Stage], Awaitable[float]]
    """Starts a goal, brings the fault about, and says when."""
    options: dict = field(default_factory=dict)
    stops: bool = True
    exits: bool = False
    slow: bool = False
    """It is spent waiting on a timer, so its runs may overlap."""


async def cancel(stage):
    task_id = await stage.moving(GOAL)
    began = time.monotonic()
    await stage.client.cancel(task_id)
    return began


async def flood(stage):
    await stage.client.call(SWITCH, value=CAMERA_1080P)
    await asyncio.sleep(1)
    assert (await stage.client.snapshot(FRAME))["width"] > 64


def stop_reading(stage):
    stage.unread("subscriptions/listen", notifications={"resourceSubscriptions": [FRAME_URI]})
    stage.unread("resources/read", times=50, uri=FRAME_URI)


async def cancel_in_flood(stage):
    await flood(stage)
    stop_reading(stage)
    began = await cancel(stage)
    await stage.client.call(SWITCH, value=CAMERA_OFF)
    return began


async def deadline(stage):
    due = time.monotonic() + DEADLINE_SECS  # A little early, which counts against us.
    await stage.moving(GOAL)
    return due


async def dropped_response(stage):
    call = {"name": RECORD.replace(".", "_"), "arguments": {"episode_name": GOAL}}
    connection = stage.unread("tools/call", "?profile=tools", capabilities={}, **call)
    await stage.provider.said(f"started {GOAL}")
    began = time.monotonic()
    connection.close()
    return began


async def send(number, stage, to="server", frozen=None, goal=GOAL):
    await stage.moving(goal)
    if frozen:
        getattr(stage, frozen).send_signal(signal.SIGSTOP)
    began = time.monotonic()
    getattr(stage, to).send_signal(number)
    return began


terminate = partial(send, signal.SIGTERM)


async def terminate_unread(stage, **how):
    await flood(stage)
    stop_reading(stage)
    await stage.client.call(SWITCH, value=CAMERA_OFF)
    return await terminate(stage, **how)


async def end_input(stage, jammed=False):
    await stage.moving_over_stdio(GOAL)
    if stage.server.stdout:  # Nobody reads it, and these answers fill it.
        for number in range(2, 200):
            stage.server.ask(number, "tools/list")
        await asyncio.sleep(0.2)
    if jammed:  # Closing a link with a request stuck in it adds one more wait to the exit.
        stage.router.send_signal(signal.SIGSTOP)
        call = {"name": RECORD.replace(".", "_"), "arguments": {"episode_name": "x" * 12_000_000}}
        stage.server.ask(200, "tools/call", capabilities={}, **call)
        await asyncio.sleep(0.5)
    began = time.monotonic()
    stage.server.stdin.close()
    return began


async def restart_router(stage):
    await send(signal.SIGKILL, stage, "router")
    await stage.start_router()
    return await stage.router.said("ready")


UNREAD = {**STDIO, "stdout": subprocess.PIPE}
STUCK = {"stops": False, "exits": True, "slow": True}
FAULTS = [
    Fault("`tasks/cancel`", cancel),
    Fault("`tasks/cancel`, 1080p flood, clients that never read", cancel_in_flood, FAST_CAMERA),
    Fault("The deadline passes", deadline, {"action": {"deadline_ms": int(DEADLINE_SECS * 1000)}}),
    Fault("The client drops an in-call response", dropped_response),
    Fault("SIGTERM", terminate, exits=True),
    Fault("SIGINT", partial(send, signal.SIGINT), exits=True),
    Fault("End of stdin", end_input, STDIO, exits=True),
    Fault("SIGTERM, clients that never read", terminate_unread, exits=True),
    Fault("End of stdin, a host that never reads", end_input, UNREAD, exits=True),
    Fault("SIGTERM, frozen router", partial(terminate, frozen="router"), exits=True, slow=True),
    Fault(
        "SIGTERM, frozen provider, clients that never read",
        partial(terminate_unread, frozen="provider"),
        **STUCK,
    ),
    Fault(
        "End of stdin, frozen router with a full link, a host that never reads",
        partial(end_input, jammed=True),
        UNREAD,
        **STUCK,
    ),
    Fault("SIGKILL of the server", partial(send, signal.SIGKILL)),
    Fault("The server freezes", partial(send, signal.SIGSTOP), slow=True),
    Fault("The router dies", partial(send, signal.SIGKILL, to="router")),
    Fault("The router is back, provider on plain Zenoh", restart_router, {"role": "plain"}),
]


async def measure(fault, stage):
    """Seconds to the stop and to the exit, where they apply."""
    began, stop, exit = await fault.cause(stage), None, None
    if fault.exits:
        async with asyncio.timeout(30):
            assert await asyncio.to_thread(stage.server.wait) == 0, stage.server.log()
        exit = time.monotonic() - began
    if fault.stops:
        stop = await stage.provider.said(f"stopped {GOAL}") - began
    return stop, exit


async def runs(fault):
    async with AsyncExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(RUNS)]
        stages = [await stack.enter_async_context(Stage(folder)) for folder in folders]
        await asyncio.gather(*(stage.start(**fault.options) for stage in stages))
        if fault.slow:
            return await asyncio.gather(*(measure(fault, stage) for stage in stages))
        return [await measure(fault, stage) for stage in stages]


def cells(times):
    if None in times:
        return "- | -"
    return " | ".join(f"{pick(times) * 1000:,.1f}" for pick in (median, max))


async def main():
    print(f"Milliseconds from the fault, over {RUNS} runs.\n")
    print("| Fault | Stop, median | Stop, worst | Exit, median | Exit, worst |")
    print("|---|--:|--:|--:|--:|")
    for fault in FAULTS:
        stops, exits = zip(*await runs(fault), strict=True)
        print(f"| {fault.name} | {cells(stops)} | {cells(exits)} |", flush=True)


if __name__ == "__main__":
    uvloop.run(main())
