"""Processes that exit, die, freeze or start late. `benchmarks/drill.py` has the times."""

import asyncio
import json
import signal

import pytest

from support.client import RpcError, error_of, eventually
from support.plain_peer import PlainConsumer
from support.stage import FRAME, FRAME_URI, INFO, RECORD, SWITCH, Stage

MOVING = "may still be moving"


@pytest.fixture
async def stage(tmp_path):
    async with Stage(tmp_path) as stage:
        yield stage
        for process in stage.processes:
            assert "Traceback" not in process.log()


async def failure(client, task_id):
    task = await client.ending(task_id)
    assert task["status"] == "failed"
    return task["error"]["message"]


async def test_a_deadline_cancels_the_goal_and_says_what_is_known(stage):
    await stage.start(action={"deadline_ms": 1000})
    tasks = [await stage.client.start(RECORD, episode_name=name) for name in ("a", "deaf")]
    obeyed, ignored = [await failure(stage.client, task_id) for task_id in tasks]
    assert "deadline exceeded" in obeyed and "has stopped" in obeyed and MOVING not in obeyed
    assert "deadline exceeded" in ignored and MOVING in ignored and "stopped" not in ignored
    assert {"stopped a", "ignored the cancel"} <= set(stage.provider.events())


async def test_a_deadline_before_the_acknowledgement_still_cancels_the_goal(stage):
    await stage.start("plain", action={"deadline_ms": 500})
    stage.provider.send_signal(signal.SIGSTOP)
    message = await failure(stage.client, await stage.client.start(RECORD, episode_name="endless"))
    assert "deadline exceeded" in message and MOVING in message
    assert stage.provider.events() == []
    stage.provider.send_signal(signal.SIGCONT)
    await stage.provider.said("stopped endless")
    assert stage.provider.events() == ["started endless", "stopped endless"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
async def test_a_signal_refuses_calls_cancels_goals_and_ends_streams(stage, number):
    await stage.start()
    client, server = stage.client, stage.server
    await stage.moving()
    await stage.moving("deaf")  # Keeps the server waiting, and so there to refuse.
    async with client.listen(resourceSubscriptions=[FRAME_URI]) as stream:
        await anext(stream)
        server.send_signal(number)
        await stage.provider.said("stopped a")
        assert error_of(await client.call(RECORD, episode_name="b"))[0] == "shutting_down"
        assert error_of(await client.call(SWITCH, value=1))[0] == "shutting_down"
        assert "result" in [message async for message in stream][-1]
    assert await server.exit_code() == 0
    assert "the goal has stopped" in server.log() and MOVING in server.log()
    assert "started b" not in stage.provider.events()


async def test_the_end_of_input_cancels_goals_and_ends_streams(stage):
    await stage.start("plain", stdio=True)
    stage.server.ask(2, "subscriptions/listen", notifications={})
    await stage.moving_over_stdio("endless")
    stage.server.stdin.close()
    assert await stage.server.exit_code() == 0
    assert stage.provider.events() == ["started endless", "stopped endless"]
    results = {each.get("id"): each.get("result") for each in map(json.loads, stage.server.lines())}
    assert "has stopped" in error_of(results[1])[1] and results[2] is not None


async def test_a_frozen_provider_does_not_hold_the_exit_and_stops_once_it_thaws(stage):
    await stage.start(stdio=True)
    await stage.moving_over_stdio()
    stage.provider.send_signal(signal.SIGSTOP)
    stage.server.stdin.close()
    assert await stage.server.exit_code() == 0
    assert MOVING in error_of(json.loads(stage.server.lines()[-1])["result"])[1]
    stage.provider.send_signal(signal.SIGCONT)
    await stage.provider.said("stopped a")


async def test_a_killed_server_s_goals_stop_and_those_of_a_consumer_with_no_token_do_not(stage):
    await stage.start()
    await stage.moving()
    with PlainConsumer(stage.endpoint, "robot", "recorder_inst", "recorder_inst") as consumer:
        assert consumer.send_goal("before", "before") == (True, "")
        stage.server.kill()
        await stage.provider.said("stopped a")
        assert consumer.send_goal("after", "after") == (True, "")
        assert next(consumer.feedback("after")) == 1
        assert consumer.info()["width"] == 64
        for goal_id in ("before", "after"):
            assert consumer.cancel(goal_id) == 0  # It was still running.
            assert consumer.result(goal_id)[0] == 1


@pytest.mark.parametrize("successor_is_up", [False, True], ids=["dies", "restarts"])
async def test_a_provider_s_death_abandons_its_goal_and_the_next_call_works(stage, successor_is_up):
    await stage.start()
    task_id, first = await stage.moving(), stage.provider
    if successor_is_up:  # The quickest restart there is: the token is never seen to be missing.
        await stage.start_provider()
    first.kill()
    assert "abandoned" in await failure(stage.client, task_id)
    if not successor_is_up:
        await stage.start_provider()
    await stage.moving("b")
    assert "structuredContent" in await stage.client.call(INFO)
    assert stage.provider.events() == ["started b"]


@pytest.mark.parametrize("role", ["provider", "plain"])
async def test_a_router_s_restart_cancels_the_goal_and_all_else_recovers(stage, role):
    await stage.start(role, topic={"freshness": {"max_age_ms": 1000}})
    client, task_id = stage.client, await stage.moving("endless")
    stage.router.kill()
    assert MOVING in await failure(client, task_id)
    assert "router is unreachable" in await why_unreadable(client)
    if role == "plain":  # Ours stops by itself when it loses the server.
        assert stage.provider.events() == ["started endless"]

    await stage.start_router()
    await stage.provider.said("stopped endless")
    await stage.answers()
    assert stage.provider.events() == ["started endless", "stopped endless"]
    if role == "plain":
        stage.provider.tell(f"frame {64 * 48 * 3} 64 48")
    assert (await client.first_snapshot(FRAME))["width"] == 64
    await client.cancel(task_id := await stage.moving("endless"))
    assert (await client.ending(task_id))["status"] == "cancelled"


async def why_unreadable(client):
    async def attempt():
        try:
            await client.read(FRAME)
        except RpcError as error:
            return str(error)

    return await eventually(attempt)


@pytest.mark.parametrize("core", ["@robot", ""], ids=["core node named", "core node found"])
async def test_a_server_that_starts_first_says_what_is_missing_and_recovers(stage, core):
    async def refusals():
        task_id = await client.start(RECORD, episode_name="early")
        result, message = await asyncio.gather(client.call(INFO), failure(client, task_id))
        assert error_of(result)[0] == "unreachable" and "not sent" in message
        return error_of(result)[1], message

    await stage.start_server(core=core)
    client = stage.client
    assert len((await client.request("tools/list"))["tools"]) == 3
    for text in (*await refusals(), await why_unreadable(client), stage.server.log()):
        assert f"cannot reach a Zenoh router at {stage.endpoint}" in text

    async def has_joined():
        return "router" not in await why_unreadable(client)

    async def misses_the_provider():  # Each target joins by itself.
        return all("provider recorder_inst@" in text for text in await refusals())

    await stage.start_router()
    await eventually(has_joined)
    await eventually(misses_the_provider)
    assert "unavailable" in await why_unreadable(client)

    await stage.start_provider()
    result, _ = await asyncio.gather(client.call(INFO), stage.moving())  # At the first attempt.
    assert "structuredContent" in result
    assert (await client.first_snapshot(FRAME))["width"] == 64
    assert stage.provider.events() == ["started a"]
