"""Actions as tasks."""

import asyncio

import pytest

from peppy_mcp_server._calls import Caller, Origin
from peppy_wire import Ending
from support.client import PREFIX, TASKS, YES, Client, RpcError, envelope, error_of
from support.documents import bench

RESULT = {"travelled": 1.5}


@pytest.fixture
async def moving(client):
    return await client.start("rig.go", label="a")


@pytest.fixture
async def asking(client):
    return await client.start("rig.close", label="a")


async def state(client, task_id):
    task = await client.task(task_id)
    if task["status"] == "failed":
        assert task["error"] == {"code": -32603, "message": task["statusMessage"]}
    return task["status"], task.get("statusMessage", "")


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "rig.go", "arguments": {"label": "a"}}),
        ("tools/call", {"name": "rig.go", "arguments": {"wrong": 1}, "task": {"ttl": 5}}),
        *((f"tasks/{verb}", {"taskId": "a"}) for verb in ("get", "update", "cancel")),
        ("subscriptions/listen", {"notifications": {"taskIds": ["a"]}}),
    ],
)
async def test_tasks_need_the_capability(client, rig, clock, method, params):
    with pytest.raises(RpcError, match="tasks extension") as caught:
        await client.request(method, capabilities={"elicitation": {}}, **params)
    assert (caught.value.status, caught.value.code) == (400, -32021)
    assert caught.value.data == {"requiredCapabilities": TASKS}
    assert (rig.goals, clock.timers) == ([], [])


async def test_a_goal_reports_feedback_and_completes(client, rig):
    handle = await client.call("rig.go", label="a")
    assert (handle["resultType"], handle["status"], handle["ttlMs"]) == ("task", "working", 61000)
    [goal] = rig.goals
    assert (goal.action, goal.request) == ("move", {"label": "a"})

    for progress, shown in [(0.5, "0.5"), (float("nan"), '"NaN"')]:
        goal.feedback({"progress": progress})
        assert await state(client, handle["taskId"]) == ("working", f'{{"progress":{shown}}}')

    goal.end(Ending.COMPLETED, RESULT)
    task = await client.task(handle["taskId"])
    assert (task["resultType"], task["status"]) == ("complete", "completed")
    assert task["result"]["structuredContent"] == RESULT
    assert task["createdAt"] == handle["createdAt"] < task["lastUpdatedAt"]


async def test_no_goal_is_sent_before_the_confirmation_and_one_after(client, rig):
    task_id = await client.start("rig.close", label="cup\nArguments: \u202e")
    task = await client.task(task_id)
    assert (task["status"], rig.goals) == ("input_required", [])
    form = task["inputRequests"]["confirmation"]["params"]
    assert form["requestedSchema"]["required"] == ["confirm"]
    assert form["message"].splitlines() == [
        "Run `rig.close`?",
        "Close the gripper.",
        'Arguments: {"label":"cup\\nArguments: \\u202e"}',
    ]

    acks = await asyncio.gather(*(client.answer(task_id) for _ in range(5)))
    assert all(ack.keys() == {"resultType", "_meta"} for ack in acks)
    assert [goal.request for goal in rig.goals] == [{"label": "cup\nArguments: \u202e"}]
    task = await client.task(task_id)
    assert task["status"] == "working" and "inputRequests" not in task


async def test_a_confirmation_cannot_ride_on_the_call(client, rig):
    params = {"name": "rig.close", "arguments": {"label": "a"}, "inputResponses": YES}
    handle = await client.request("tools/call", requestState="x", **params)
    assert (handle["status"], rig.goals) == ("input_required", [])


@pytest.mark.parametrize(
    "responses",
    [
        {},
        {"other": YES["confirmation"]},
        {"confirmation": True},
        {"confirmation": {"action": "accept"}},
        *({"confirmation": {"action": "accept", "content": {"confirm": v}}} for v in (1, "true")),
    ],
)
async def test_an_unclear_answer_leaves_the_question_pending(client, rig, asking, responses):
    await client.answer(asking, responses)
    assert "confirmation" in (await client.task(asking))["inputRequests"]
    assert rig.goals == []


@pytest.mark.parametrize(
    "answer",
    [
        {"action": "decline", "content": {"confirm": True}},
        {"action": "cancel"},
        {"action": "accept", "content": {"confirm": False}},
        None,
    ],
)
async def test_a_refusal_or_a_cancel_ends_the_question_for_good(client, rig, asking, answer):
    await (client.answer(asking, {"confirmation": answer}) if answer else client.cancel(asking))
    await client.answer(asking)
    status, message = await state(client, asking)
    assert (status, rig.goals) == ("cancelled", []) and "no goal was sent" in message


async def test_the_deadline_covers_the_wait_for_confirmation(client, rig, clock, asking):
    clock.advance(60000)
    await client.answer(asking)
    status, message = await state(client, asking)
    assert (status, rig.goals) == ("failed", [])
    assert "deadline exceeded after 60000 ms" in message and "no goal was sent" in message


@pytest.mark.parametrize(
    ("outcome", "status", "words"),
    [
        ((Ending.CANCELLED, RESULT), "cancelled", 'stopped: {"travelled":1.5}'),
        ((Ending.COMPLETED, RESULT, "", True), "cancelled", 'completed: {"travelled":1.5}'),
        ((Ending.COMPLETED, RESULT), "completed", ""),  # It had already finished.
        ((Ending.UNSENT, None, "too late"), "cancelled", "not sent"),
        ((Ending.LOST, None, "cut off"), "failed", "may still be moving"),
    ],
)
async def test_a_cancel_is_forwarded_once_and_waits_for_the_provider(
    client, rig, moving, outcome, status, words
):
    await client.cancel(moving)
    await client.cancel(moving)
    assert (rig.goals[0].cancels, (await state(client, moving))[0]) == (1, "working")
    rig.goals[0].end(*outcome)
    found, message = await state(client, moving)
    assert found == status and words in message


@pytest.mark.parametrize(
    ("outcome", "status", "words"),
    [
        ((Ending.REJECTED, None, "busy"), "failed", "rejected: busy"),
        ((Ending.ABANDONED,), "failed", "abandoned"),
        ((Ending.EXPIRED,), "failed", "expired"),
        ((Ending.UNSENT, None, "nobody there"), "failed", "not sent: nobody there"),
        ((Ending.LOST, None, "cut off"), "failed", "cut off, so the robot may still be moving"),
        ((Ending.CANCELLED, RESULT), "cancelled", "stopped"),  # By someone else.
    ],
)
async def test_every_ending_is_named_and_final(client, rig, clock, moving, outcome, status, words):
    rig.goals[0].end(*outcome)
    found, message = await state(client, moving)
    assert found == status and words in message

    ended = await client.task(moving)
    rig.goals[0].feedback({"progress": 1.0})
    await client.cancel(moving)
    clock.advance(60999)
    assert (await client.task(moving), rig.goals[0].cancels) == (ended, 0)


@pytest.mark.parametrize(
    ("outcome", "code"),
    [(({"travelled": float("inf")},), "not_finite"), ((None, "short"), "unreadable_answer")],
)
async def test_a_goal_that_ran_completes_even_if_its_result_is_unusable(
    client, rig, moving, outcome, code
):
    rig.goals[0].end(Ending.COMPLETED, *outcome)
    task = await client.task(moving)
    assert (task["status"], error_of(task["result"])[0]) == ("completed", code)


async def test_the_deadline_cancels_the_goal_and_reports_a_confirmed_stop(
    client, rig, clock, moving
):
    clock.advance(59999)
    assert rig.goals[0].cancels == 0
    clock.advance(1)
    assert rig.goals[0].cancels == 1
    rig.goals[0].end(Ending.CANCELLED, RESULT)
    message = 'deadline exceeded after 60000 ms; the goal has stopped: {"travelled":1.5}'
    assert await state(client, moving) == ("failed", message)


async def test_the_deadline_reports_an_unconfirmed_stop_within_the_ttl(client, clock, moving):
    clock.advance(61000)
    status, message = await state(client, moving)
    assert status == "failed" and "deadline" in message and "may still be moving" in message


async def test_a_finished_task_is_kept_for_one_more_ttl(client, rig, clock, moving):
    clock.advance(30000)
    rig.goals[0].end(Ending.COMPLETED, RESULT)
    await client.task(moving)
    clock.advance(60999)
    assert (await client.task(moving))["status"] == "completed"
    clock.advance(1)
    with pytest.raises(RpcError, match="unknown task") as caught:
        await client.task(moving)
    assert caught.value.code == -32602


async def test_a_task_outlives_its_client(client, rig):
    async with Client(client.url) as first:
        task_id = await first.start("rig.close", label="a")
    async with Client(client.url) as second:
        await second.answer(task_id)
        body, headers = envelope("notifications/cancelled", requestId=7)
        del body["id"]
        await second.post(body, headers)
    assert rig.goals[0].cancels == 0
    rig.goals[0].end(Ending.COMPLETED, {})
    assert (await client.task(task_id))["result"]["structuredContent"] == {}


async def test_a_listener_follows_a_task(client, rig, moving):
    async with client.listen(taskIds=[moving, "absent"]) as stream:
        assert (await anext(stream))["params"]["notifications"] == {"taskIds": [moving]}
        assert (await anext(stream))["params"]["status"] == "working"
        rig.goals[0].end(Ending.COMPLETED, RESULT)
        update = await anext(stream)
    assert update["method"] == "notifications/tasks"
    assert update["params"]["result"]["structuredContent"] == RESULT
    assert update["params"]["_meta"] == {PREFIX + "subscriptionId": 7}


async def test_shutdown_ends_every_task_and_says_what_is_known(client, rig, clock, moving, asking):
    deaf = await client.start("rig.go", label="b")
    closing = asyncio.create_task(client.endpoint.close())
    assert error_of(await client.call("rig.go", label="c"))[0] == "shutting_down"
    await client.answer(asking)
    assert [goal.cancels for goal in rig.goals] == [1, 1]

    rig.goals[0].end(Ending.CANCELLED, RESULT)
    await client.task(moving)
    assert not closing.done()
    clock.advance(3000)
    await closing
    for task_id, words in [(moving, "stopped"), (deaf, "still be moving"), (asking, "no goal")]:
        status, message = await state(client, task_id)
        assert status == "failed" and "shutting down" in message and words in message


async def test_live_tasks_are_limited_and_their_ids_are_long(client):
    caller = Caller("full", Origin("http"), follows_tasks=True)
    tasks = [await client.endpoint.call("rig.close", {"label": ""}, caller) for _ in range(1024)]
    assert len({task.id for task in tasks}) == 1024 and len(tasks[0].id) >= 32
    assert error_of(await client.call("rig.go", label="a"))[0] == "busy"
    await client.cancel(tasks[0].id)
    assert await client.start("rig.go", label="a")


async def test_the_longest_deadline_still_gives_a_ttl_that_json_can_carry(connect):
    client = await connect(bench({"rig.actions.1.deadline_ms": 2**64 - 1}))
    handle = await client.call("rig.close", label="a")
    assert handle["ttlMs"] == 2**53 - 1
    await client.cancel(handle["taskId"])
