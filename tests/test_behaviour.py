"""What holds over each transport, in each revision and in each profile."""

import base64
import json
import random
import re
from functools import cache
from itertools import product

import pytest

from peppy_wire import Ending
from support.client import REVISION, TASKS, RpcError, error_of, eventually
from support.documents import bench
from support.hosts import ACCEPT, OLDER

POSE, VIEW, NOTE = (f"peppy://resource/rig.{name}" for name in ("pose", "view", "note"))
RESULT = {"travelled": 1.5}
NOISE = random.Random(1).randbytes(400 * 300 * 3)
FRAME = {"serial": 9, "pixels": NOISE, "format": "rgb8", "w": 400, "h": 300}

EVERY = [REVISION, *OLDER, None]
WITH_FORMS = [REVISION, *OLDER[:2]]


def ways(revisions=EVERY, profiles=("full", "tools"), transports=("http", "stdio")):
    found = list(product(transports, revisions, profiles))
    return pytest.mark.parametrize("way", found, ids=lambda way: "-".join(map(str, way)))


@cache
def catalog():
    return bench({"rig.topics.0.picture": {"tool": "rig.look", "description": "Look."}})


@pytest.fixture
async def host(host_of, way):
    return await host_of(catalog(), *way)


async def goal_of(rig):
    [goal] = await eventually(lambda: rig.goals)
    return goal


@ways()
async def test_only_what_the_exposure_selects_is_listed_or_reached(host, rig):
    tools = (await host.request("tools/list"))["tools"]
    written = ["speed", "keep", "status", "go", "close", "look"]
    if host.profile == "tools":
        written += ["view", "pose", "note", "scan", "tick"]
        assert all(re.fullmatch("[A-Za-z0-9_-]{1,64}", tool["name"]) for tool in tools)
    assert [tool["name"] for tool in tools] == [host.name(f"rig.{name}") for name in written]
    assert not re.search(r'"(\$ref|anyOf|oneOf|allOf|not)"|"type": \[', json.dumps(tools))
    assert len((await host.request("resources/list"))["resources"]) == 5

    of_the_other_profile = ["rig.speed"] if host.profile == "tools" else ["rig_speed", "rig.pose"]
    guesses = ["secret_service", "rig_secret_action", "rig.secret_topic", "set_speed", "move", POSE]
    for name in guesses + of_the_other_profile:
        with pytest.raises(RpcError, match="unknown tool") as caught:
            await host.request("tools/call", name=name)
        assert caught.value.code == -32602
    for uri in ("peppy://resource/secret_topic", "peppy://resource/rig.look", "pose"):
        with pytest.raises(RpcError, match="unknown resource") as caught:
            await host.request("resources/read", uri=uri)
        assert caught.value.code == (-32602 if host.modern else -32002)
    assert (rig.calls, rig.goals, "secret_topic" in rig.subscribers) == ([], [], False)


@ways()
async def test_restrict_holds(host, rig):
    for arguments in ({"speed": 11, "ramp": 0}, {"speed": 0, "ramp": 2.6}, {"speed": 0}):
        assert error_of(await host.call("rig.speed", **arguments))[0] == "invalid_arguments"
    assert rig.calls == []

    rig.response = {"speed": 10}
    result = await host.call("rig.speed", speed=10, ramp=2.5)
    assert result["content"] == [{"type": "text", "text": '{"speed":10}'}]
    assert ("structuredContent" in result) == (host.revision not in OLDER[2:])


@ways()
async def test_size_caps_and_freshness_hold(host, rig, clock):
    rig.response = {"text": "x" * 30, "level": 1.0}
    code, text = error_of(await host.call("rig.status"))
    assert code == "result_too_large" and "xxx" not in text

    await rig.publish("note", {"text": "x" * 11})
    with pytest.raises(RpcError, match=r"unavailable.*max_result_bytes"):
        await host.request("resources/read", uri=NOTE)
    if host.profile == "tools":
        code, text = error_of(await host.call("rig.note"))
        assert code == "unavailable" and "max_result_bytes" in text and "xxx" not in text

    await rig.publish("frames", FRAME)
    [contents] = (await host.request("resources/read", uri=VIEW))["contents"]
    image, fields = (await host.call("rig.look"))["content"]
    assert len(image["data"]) + len(fields["text"]) < len(contents["text"]) <= 20000
    clock.advance(2001)
    assert error_of(await host.call("rig.look"))[0] == "stale"


@ways()
async def test_a_picture_is_an_image_block_and_the_other_fields(host, rig):
    await rig.publish("frames", FRAME)
    described = {tool["name"]: tool for tool in (await host.request("tools/list"))["tools"]}
    for written in ["rig.look", "rig.view"] if host.profile == "tools" else ["rig.look"]:
        result = await host.call(written)
        image, fields = result["content"]
        assert (image["type"], image["mimeType"]) == ("image", "image/jpeg")
        assert base64.b64decode(image["data"]).startswith(b"\xff\xd8")
        assert json.loads(fields["text"]) == {"serial": "9", "format": "mjpeg", "w": 100, "h": 75}
        assert "structuredContent" not in result
        assert "outputSchema" not in described[host.name(written)]
        assert error_of(await host.call(written, zoom=2))[0] == "invalid_arguments"
    assert rig.calls == []


@ways(EVERY[:-1])
async def test_a_subscriber_hears_of_its_resource_alone(host, rig):
    await host.subscribe(POSE)
    await rig.publish("note", {"text": "a"})
    await rig.publish("pose", {"stamp": 0, "x": 1.0})
    assert (await host.next("notifications/resources/updated"))["params"]["uri"] == POSE


@ways(profiles=["full"])
async def test_the_full_profile_runs_an_action_only_as_a_task(host, rig, clock):
    for written in ("rig.go", "rig.close"):
        try:
            _, text = error_of(await host.call(written, label="a"))
        except RpcError as error:
            assert host.modern and error.code == -32021
            text = str(error)
        assert "?profile=tools" in text
    assert (rig.goals, clock.timers) == ([], [])


@ways()
async def test_only_a_modern_client_gets_a_task_and_it_waits_for_confirmation(host_of, way, rig):
    host = await host_of(catalog(), *way, capabilities=TASKS)
    result = await host.call("rig.close", label="a")
    assert rig.goals == []
    if not host.modern:
        assert error_of(result)[0] in ("needs_tasks", "cannot_confirm")
        return
    assert result["status"] == "input_required"
    responses = {"confirmation": ACCEPT}
    for _ in range(2):
        await host.request("tasks/update", taskId=result["taskId"], inputResponses=responses)
    assert len(rig.goals) == 1


@ways(profiles=["tools"])
async def test_an_action_runs_inside_the_call_with_progress(host, rig, clock):
    call = host.call("rig.go", token="t", label="a")
    goal, told = await goal_of(rig), []
    for progress in (0.25, 0.5, None):
        goal.feedback({"progress": progress}) if progress else clock.advance(5000)
        told.append((await host.next("notifications/progress"))["params"])
    assert [(each["progressToken"], each["progress"]) for each in told] == [
        ("t", n) for n in (1, 2, 3)
    ]
    words = ['{"progress":0.25}', '{"progress":0.5}', '{"progress":0.5}']
    assert [each.get("message") for each in told] == (
        [None] * 3 if host.revision == OLDER[3] else words
    )

    goal.end(Ending.COMPLETED, RESULT)
    assert json.loads((await call)["content"][0]["text"]) == RESULT
    assert goal.cancels == 0 and host.inbox.empty()


@ways(profiles=["tools"])
async def test_a_cancel_does_not_wait_behind_its_goal_and_spares_the_others(host, rig):
    calls = [host.call("rig.go", label=label) for label in "ab"]
    await eventually(lambda: len(rig.goals) == 2)
    first, second = sorted(rig.goals, key=lambda goal: goal.request["label"])
    await host.cancel(calls[0])
    await eventually(lambda: first.cancels)
    first.end(Ending.CANCELLED, RESULT)
    second.end(Ending.COMPLETED, RESULT)
    assert "isError" not in await calls[1]
    assert (first.cancels, second.cancels, calls[0].done()) == (1, 0, False)


@ways(profiles=["tools"], transports=["http"])
@pytest.mark.parametrize("accept", ["text/event-stream", "*/*"])
async def test_a_goal_is_cancelled_when_its_response_is_dropped(host, rig, accept):
    host.headers["accept"] = accept
    call = host.call("rig.go", label="a")
    goal = await goal_of(rig)
    call.stream.cancel()
    assert await eventually(lambda: goal.cancels) == 1


@ways(profiles=["tools"])
async def test_the_deadline_holds_inside_a_call(host, rig, clock):
    call = host.call("rig.go", label="a")
    goal = await goal_of(rig)
    clock.advance(61000)
    code, text = error_of(await call)
    assert (code, goal.cancels) == ("failed", 1)
    assert "deadline exceeded" in text and "may still be moving" in text


@ways(profiles=["tools"])
@pytest.mark.parametrize("capabilities", [{}, {"elicitation": {"url": {}}}], ids=["none", "url"])
async def test_a_client_that_cannot_ask_is_refused(host_of, way, rig, capabilities):
    host = await host_of(catalog(), *way, capabilities=capabilities)
    params = {"name": "rig_close", "arguments": {"label": "a"}}
    for riding in ({}, {"requestState": "x", "inputResponses": {"confirmation": ACCEPT}}):
        assert error_of(await host.request("tools/call", **params, **riding))[0] == "cannot_confirm"
    assert rig.goals == []


@ways([*OLDER[2:], None], ["tools"])
async def test_a_revision_with_no_elicitation_is_refused(host, rig):
    assert error_of(await host.call("rig.close", label="a"))[0] == "cannot_confirm"
    assert rig.goals == [] and host.inbox.empty()


@ways(WITH_FORMS, ["tools"])
async def test_one_confirmation_sends_one_goal(host, rig):
    form, answer = await host.ask("rig.close", label="cup")
    assert '{"label":"cup"}' in form["message"] and rig.goals == []
    assert form["message"].startswith("Run `rig_close`?")
    assert form["requestedSchema"]["properties"]["confirm"]["default"] is False
    assert ("mode" in form) == (host.revision != "2025-06-18")
    call = await answer(ACCEPT)
    goal = await goal_of(rig)

    async def replay():
        again = await answer(ACCEPT)
        if host.modern:
            with pytest.raises(RpcError, match="answered already"):
                await again

    await replay()
    goal.end(Ending.COMPLETED, {})
    assert "isError" not in await call
    await replay()
    await host.ask("rig.close", label="cup")  # The same call again is asked again.
    assert [each.request for each in rig.goals] == [{"label": "cup"}]


@ways(WITH_FORMS, ["tools"])
async def test_anything_but_a_yes_sends_no_goal(host, rig):
    no = {"action": "accept", "content": {"confirm": False}}
    for response in (no, ACCEPT | {"action": "decline"}, {"action": "cancel"}):
        _, answer = await host.ask("rig.close", label="a")
        code, text = error_of(await (await answer(response)))
        assert code == "cancelled" and "no goal was sent" in text
    for response in ({"action": "accept"}, {"action": "accept", "content": {"confirm": 1}}, {}):
        _, answer = await host.ask("rig.close", label="a")
        result = await (await answer(response))
        assert result["resultType"] == "input_required" if host.modern else result["isError"]
    assert rig.goals == []


@ways(WITH_FORMS, ["tools"])
async def test_a_confirmation_answers_its_own_question_alone(host, rig):
    _, answer = await host.ask("rig.close", label="gently")
    await host.ask("rig.close", label="hard")
    if host.modern:
        for other in ({"arguments": {"label": "hard"}}, {"name": "rig_go"}, {"requestState": [1]}):
            with pytest.raises(RpcError, match="nothing was sent"):
                await (await answer(ACCEPT, **other))
        assert (await (await answer(ACCEPT, requestState=None)))["resultType"] == "input_required"
        assert rig.goals == []
    await answer(ACCEPT)
    assert (await goal_of(rig)).request == {"label": "gently"}


@ways(WITH_FORMS, ["tools"])
async def test_a_confirmation_after_the_deadline_sends_no_goal(host, rig, clock):
    _, answer = await host.ask("rig.close", label="a")
    clock.advance(60000)
    if host.modern:
        with pytest.raises(RpcError, match="expired"):
            await (await answer(ACCEPT))
    else:
        await host.next("notifications/cancelled")  # The host may close its form.
        assert "while waiting for confirmation" in error_of(await (await answer(ACCEPT)))[1]
    assert rig.goals == []


@ways([REVISION], ["tools"])
async def test_a_task_id_and_a_request_state_do_not_stand_for_each_other(host, rig):
    state = (await host.call("rig.close", label="a"))["requestState"]
    _, answer = await host.ask("rig.close", label="a")
    forms, host.capabilities = host.capabilities, TASKS
    task_id = (await host.call("rig.close", label="a"))["taskId"]
    with pytest.raises(RpcError, match="unknown task"):
        await host.request("tasks/update", taskId=state, inputResponses={"confirmation": ACCEPT})
    host.capabilities = forms
    with pytest.raises(RpcError, match="nothing was sent"):
        await (await answer(ACCEPT, requestState=task_id))
    assert rig.goals == []


@ways(profiles=["tools"])
async def test_shutdown_stops_a_goal_and_answers_its_call(host, rig):
    call = host.call("rig.go", label="a")
    goal = await goal_of(rig)
    goal.cancel = lambda: goal.end(Ending.CANCELLED, RESULT)
    await host.endpoint.close()
    assert "shutting down; the goal has stopped" in error_of(await call)[1]
