"""Processes that live on through repeated calls, a jumping clock, garbage and floods."""

import asyncio
import shutil
import struct
import subprocess
import time
from datetime import datetime

import psutil
import pytest

from support.actors import CAMERA_1080P, CAMERA_OFF, CAMERA_SMALL
from support.client import RpcError, error_of, eventually
from support.documents import FIXTURES
from support.stage import FRAME, FRAME_URI, INFO, RECORD, SWITCH, Stage

DAY = 86400


@pytest.fixture
async def stage(tmp_path):
    async with Stage(tmp_path) as stage:
        yield stage
        for process in stage.processes:
            assert process.poll() is None and "Traceback" not in process.log()


async def unreadable(client, words):
    """The error of a read, once it has these words."""

    async def attempt():
        try:
            await client.read(FRAME)
        except RpcError as error:
            return words in str(error) and str(error)

    return await eventually(attempt)


async def test_an_identical_call_is_refused_while_a_safety_sensitive_goal_runs(stage):
    await stage.start()
    client = stage.client
    results = await asyncio.gather(*(client.call(RECORD, episode_name="a") for _ in range(4)))
    [task_id] = [result["taskId"] for result in results if "taskId" in result]
    assert [error_of(each)[0] for each in results if "taskId" not in each] == ["duplicate"] * 3
    await client.feedback(task_id)
    assert error_of(await client.call(RECORD, episode_name="a"))[0] == "duplicate"
    await stage.moving("b")
    await client.cancel(task_id)
    await client.ending(task_id)
    await stage.moving("a")
    assert stage.provider.events() == ["started a", "started b", "stopped a", "started a"]


async def test_two_confirmations_of_one_task_send_one_goal(stage):
    await stage.start(action={"confirmation_required": True})
    client = stage.client
    task_id = await client.start(RECORD, episode_name="a")
    await asyncio.gather(client.answer(task_id), client.answer(task_id))
    await client.feedback(task_id)
    await client.answer(task_id)
    await client.cancel(task_id)
    assert (await client.ending(task_id))["status"] == "cancelled"
    assert stage.provider.events() == ["started a", "stopped a"]


@pytest.fixture
def start_shiftable(stage, tmp_path):
    """Starts the stage, and gives what moves the wall clock of its server and its provider."""
    if not shutil.which("cc") or not psutil.LINUX:
        pytest.skip("moving the clock of a process needs Linux and a C compiler")
    library, file = tmp_path / "shifted_clock.so", tmp_path / "shift"
    source = FIXTURES / "shifted_clock.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    file.write_bytes(bytes(8))

    def shift(seconds):
        with file.open("r+b") as mapped:  # Truncating it would crash those that map it.
            mapped.write(struct.pack("q", seconds))

    async def start(limit_ms):
        await stage.start_router()
        stage.env |= {"LD_PRELOAD": str(library), "CLOCK_SHIFT": str(file)}
        limits = {"deadline_ms": limit_ms}, {"freshness": {"max_age_ms": limit_ms}}
        await asyncio.gather(stage.start_provider(), stage.start_server(*limits))
        await stage.client.first_snapshot(FRAME)
        await stage.client.call(SWITCH, value=CAMERA_OFF)
        return shift

    return start


def days_ahead(task):
    return round((datetime.fromisoformat(task["lastUpdatedAt"]).timestamp() - time.time()) / DAY)


async def test_a_clock_that_jumps_ahead_ends_nothing_early(stage, start_shiftable):
    shift = await start_shiftable(limit_ms=100_000)
    client, task_id = stage.client, await stage.moving()
    shift(DAY)
    await client.task_when(task_id, lambda task: days_ahead(task) == 1)
    await asyncio.sleep(1.2)  # Every periodic check of both processes has had a turn.
    assert (await client.snapshot(FRAME))["width"] == 64
    assert (await client.task(task_id))["status"] == "working"
    assert "structuredContent" in await client.call(INFO)
    assert stage.provider.events() == ["started a"]


async def test_a_clock_that_jumps_back_prolongs_nothing(stage, start_shiftable):
    shift = await start_shiftable(limit_ms=1500)
    client, task_id = stage.client, await stage.client.start(RECORD, episode_name="a")
    shift(-DAY)
    task = await client.ending(task_id)
    assert days_ahead(task) == -1 and "deadline exceeded" in task["statusMessage"]
    await stage.provider.said("stopped a")
    await unreadable(client, "stale")
    await client.call(SWITCH, value=CAMERA_SMALL)
    assert (await client.first_snapshot(FRAME))["width"] == 64


async def test_bad_frames_are_dropped_counted_and_explained(stage):
    await stage.start("plain", topic={"update": {"max_hz": 1000}})
    bad = {
        "raw 7": "7 bytes is not a message",
        "raw 4096": "message",
        "frame 100 64 48": "has 9216 bytes, not 100",
        "frame 100 60000 60000": "larger than the limit of 64 megapixels",
        f"raw {2**28 + 8}": f"above the limit of {2**28}",
    }
    for count, (order, reason) in enumerate(bad.items(), 1):
        stage.provider.tell(order)
        assert reason in await unreadable(stage.client, f"dropped ({count} in a row)")
    assert "dropped a message" in stage.server.log()
    stage.provider.tell("frame 9216 64 48")
    assert (await stage.client.first_snapshot(FRAME))["width"] == 64


async def test_bad_messages_answers_and_feedback_are_dropped_and_explained(stage):
    small = {"representation": None, "max_result_bytes": 4096, "on_oversize": "reject"}
    await stage.start("plain", topic=small)
    client, provider = stage.client, stage.provider
    provider.tell(f"raw {2**21}")
    assert f"{2**21} bytes is above the limit" in await unreadable(client, "(1 in a row)")

    provider.tell("info 7")
    await provider.said("did info 7")
    assert "7 bytes is not a message" in error_of(await client.call(INFO))[1]

    await client.cancel(task_id := await stage.moving("noisy"))
    assert (await client.ending(task_id))["status"] == "cancelled"
    assert "dropped 2 feedback messages" in stage.server.log()
    assert f"{2**21} bytes is above the limit" in stage.server.log()


async def test_a_flood_and_clients_that_never_read_cost_no_freshness_memory_or_cancel(stage):
    await stage.start(topic={"update": {"max_hz": 30}, "freshness": {"max_age_ms": 5000}})
    client, task_id = stage.client, await stage.moving()
    await client.call(SWITCH, value=CAMERA_1080P)

    async def is_flooding():
        return (await client.first_snapshot(FRAME))["width"] > 64

    await eventually(is_flooding)
    wanted = {"resourceSubscriptions": [FRAME_URI], "taskIds": [task_id]}
    stage.unread("subscriptions/listen", notifications=wanted)
    stage.unread("resources/read", times=50, uri=FRAME_URI)  # More than the kernel buffers.

    async def least_memory(seconds):
        """Frames in flight come and go, but a backlog would raise the floor."""
        sizes = []
        for _ in range(seconds * 10):
            await client.read(FRAME)  # Raises if it is stale.
            sizes.append(psutil.Process(stage.server.pid).memory_info().rss)
            await asyncio.sleep(0.1)
        return min(sizes)

    _, early, _, late = [await least_memory(seconds) for seconds in (2, 1, 2, 1)]
    assert late - early < 100 * 2**20  # The camera sends 370 MB a second.
    await client.cancel(task_id)
    assert (await client.ending(task_id))["status"] == "cancelled"
    assert stage.provider.events() == ["started a", "stopped a"]


async def test_the_result_of_a_long_goal_arrives_with_feedback_or_without(stage):
    await stage.start()
    tasks = [await stage.client.start(RECORD, episode_name=name) for name in ("long", "silent")]
    await asyncio.sleep(14)  # Nobody polls meanwhile.
    for task_id in tasks:
        assert (await stage.client.ending(task_id))["result"]["structuredContent"] == {
            "frames": 150
        }
