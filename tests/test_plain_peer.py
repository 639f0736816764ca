"""Both of our sides against a peer that shares no code with them, over real Zenoh."""

import asyncio
import base64
import io
import json
from dataclasses import replace

import pytest
from PIL import Image

from peppy_stack import Deployment, Link, serve, simulated
from peppy_wire import Address, Node, Router, RuntimeConfig, _action_server, _sent_goal
from support.client import Client, RpcError, error_of, eventually
from support.documents import example
from support.plain_peer import PlainConsumer, PlainProvider

FRAME, RECORD = "front_camera.latest_frame", "recorder.record_episode"
BRIGHTNESS = "front_camera.set_brightness"
LINKS = {"front_camera": Link("front_cam_inst"), "recorder": Link("recorder_inst", "robot")}
REQUEST, PROBE, ACK, RESPONSE, ERROR = b"\3\0", b"\3\1", b"\1\0", b"\1\1", b"\1\2"


@pytest.fixture
def provider(router):
    with PlainProvider(router.endpoint) as provider:
        with PlainConsumer(router.endpoint, "robot", "front_cam_inst", "recorder_inst") as consumer:
            consumer.info()  # The router now knows the provider.
        yield provider


@pytest.fixture
def deadline_ms():
    return 60000


@pytest.fixture
async def client(router, provider, deadline_ms):
    catalog = example()
    [task] = catalog.tasks
    entry = replace(task.entry, confirmation_required=False, deadline_ms=deadline_ms)
    catalog = replace(catalog, tasks=(replace(task, entry=entry),))
    deployment = Deployment([catalog], LINKS, port=0, connect=router.endpoint)
    async with serve(deployment) as served, Client(served.urls[0]) as client:
        assert served.instances["front_camera"] == Address("robot", "front_cam_inst")
        yield client


async def test_we_read_its_frames_and_skip_duplicates(client, provider):
    await client.call("front_camera.info")  # Our subscription has reached the router.
    provider.publish_frame(bytes(8 * 8 * 3), "rgb8", 8, 8, attachment=b"\0")
    provider.publish_frame(b"\0\0\xff" * 64 * 48, "bgr8", 64, 48, attachment=b"")
    snapshot = await client.first_snapshot(FRAME)
    image = Image.open(io.BytesIO(base64.b64decode(snapshot["frame"])))
    assert image.size == (64, 48)
    assert image.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=3)


async def test_we_explain_its_garbage(client, provider):
    await client.call("front_camera.info")
    provider.publish_raw(b"garbage")

    async def explained():
        with pytest.raises(RpcError) as caught:
            await client.read(FRAME)
        return "7 bytes is not a message" in str(caught.value)

    assert await eventually(explained)


async def test_we_call_its_services_and_never_twice(client, provider):
    info = {"width": 640, "height": 480, "frames_per_second": 30, "encoding": "rgb8"}
    assert (await client.call("front_camera.info"))["structuredContent"] == info
    assert (await client.call(BRIGHTNESS, value=-12))["structuredContent"] == {"applied": -12}
    assert "unlucky" in error_of(await client.call(BRIGHTNESS, value=13))[1]
    assert "outcome is unknown" in error_of(await client.call(BRIGHTNESS, value=14))[1]
    assert error_of(await client.call(BRIGHTNESS, value=65))[0] == "invalid_arguments"
    assert provider.brightness_requests == [-12, 13, 14]


async def test_we_complete_its_goal(client, provider):
    task = await client.ending(await client.start(RECORD, episode_name="demo"))
    assert task["result"]["structuredContent"] == {"frames": 3}
    assert (provider.goals, provider.cancels) == (["demo"], [])


async def test_we_follow_and_cancel_its_goal(client, provider):
    task_id = await client.start(RECORD, episode_name="endless")
    assert (await client.feedback(task_id))["statusMessage"].startswith('{"frame":')
    await client.cancel(task_id)
    task = await client.ending(task_id)
    assert task["status"] == "cancelled" and '{"frames":' in task["statusMessage"]
    assert (len(provider.cancels), provider.running) == (1, set())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("busy", "rejected: busy"),
        ("abandon", "abandoned"),
        ("expire", "expired"),
        ("garbage", "malformed, so the robot may still be moving"),
    ],
)
async def test_we_name_its_other_endings(client, name, words):
    task = await client.ending(await client.start(RECORD, episode_name=name))
    assert task["status"] == "failed" and words in task["error"]["message"]


@pytest.mark.parametrize("deadline_ms", [500])
async def test_a_goal_accepted_after_its_deadline_is_cancelled(client, provider):
    task = await client.ending(await client.start(RECORD, episode_name="late"))
    assert task["status"] == "failed" and "may still be moving" in task["statusMessage"]
    assert len(provider.cancels) == 1
    provider.release.set()
    await eventually(lambda: len(provider.cancels) == 2 and not provider.running)
    assert provider.goals == ["late"]


async def test_a_goal_accepted_after_we_stopped_listening_is_cancelled(
    client, provider, monkeypatch
):
    monkeypatch.setattr(_sent_goal, "_ACCEPT_TIMEOUT", 0.1)
    task = await client.ending(await client.start(RECORD, episode_name="late"))
    assert "did not answer, so the robot may still be moving" in task["statusMessage"]
    await eventually(lambda: len(provider.cancels) > 1)
    provider.release.set()
    await eventually(lambda: provider.goals == ["late"] and not provider.running)


async def test_a_cancel_that_is_not_taken_is_sent_again(client, provider):
    provider.cancels_to_garble = 2
    task_id = await client.start(RECORD, episode_name="endless")
    await client.feedback(task_id)
    await client.cancel(task_id)
    assert (await client.ending(task_id))["status"] == "cancelled"


async def test_a_goal_cut_off_by_the_router_is_cancelled_on_reconnecting(client, provider, router):
    task_id = await client.start(RECORD, episode_name="endless")
    await client.feedback(task_id)
    router.close()
    message = (await client.ending(task_id))["error"]["message"]
    assert "router was lost, so the robot may still be moving" in message
    assert provider.running
    with Router(router.endpoint):
        await eventually(lambda: not provider.running)
    assert provider.goals == ["endless"]


async def test_a_goal_outlives_its_result_polls(client, monkeypatch):
    monkeypatch.setattr(_sent_goal, "_POLL_TIMEOUT", 0.5)
    task_id = await client.start(RECORD, episode_name="endless")

    def long_past_the_timeout(task):
        assert task["status"] == "working"
        return json.loads(task.get("statusMessage", "{}")).get("frame", 0) > 90

    await client.task_when(task_id, long_past_the_timeout)


async def test_a_lost_token_abandons_the_goal_and_cancels_it(client, provider):
    task_id = await client.start(RECORD, episode_name="endless")
    await client.feedback(task_id)
    provider.drop_token()
    assert "abandoned" in (await client.ending(task_id))["error"]["message"]
    await eventually(lambda: not provider.running)


@pytest.fixture
def consumer(router, network):
    camera, recorder = (RuntimeConfig(Address("robot", name), network) for name in ("cam", "rec"))
    with Node(camera) as camera_node, Node(recorder) as recorder_node:
        simulated.uvc_camera(camera_node)
        simulated.episode_recorder(recorder_node)
        with PlainConsumer(router.endpoint, "robot", "cam", "rec") as consumer:
            consumer.info()
            yield consumer


def test_it_reads_our_frames_and_calls_our_services(consumer):
    frame = consumer.next_frame()
    assert (frame["encoding"], len(frame["frame"])) == (
        "rgb8",
        frame["width"] * frame["height"] * 3,
    )
    assert consumer.info()["frames_per_second"] == 15
    assert consumer.set_brightness(-12) == -12


def test_it_drives_our_action(consumer):
    assert consumer.send_goal("blank", " ") == (False, "an episode needs a name")
    assert consumer.cancel("blank") == 2
    assert consumer.has_token()

    assert consumer.send_goal("whole", "a") == consumer.send_goal("cut-short", "b") == (True, "")
    feedback = consumer.feedback("cut-short")
    assert next(feedback) == 1
    assert consumer.cancel("cut-short") == 0
    assert consumer.result("cut-short") == (1, 1 + len(list(feedback)))

    assert consumer.result("whole") == (0, 45)
    assert list(consumer.feedback("whole")) == list(range(1, 46))
    assert consumer.cancel("whole") == 1
    assert consumer.send_goal("whole", "again") == (False, "the goal id is already in use")


async def test_our_results_expire_and_a_poll_for_no_goal_is_dropped(consumer, monkeypatch):
    monkeypatch.setattr(_action_server, "RETENTION_SECS", 0)
    consumer.send_goal("old", "a")
    consumer.cancel("old")
    await eventually(lambda: consumer.result("old") == (3, None))
    assert consumer.cancel("old") == 1
    poll = consumer.action_selector("result")
    replies = await asyncio.to_thread(consumer.query, poll, b"\4none", REQUEST, 600)
    assert [kind for _, kind, _ in replies] == [ACK]


def test_we_answer_probes_and_ignore_what_is_not_for_us(consumer):
    selector = consumer.service_selector("contract/rgb_camera/v1", "cam", "set_brightness")

    def replies(selector, payload, attachment):
        return [reply[1:] for reply in consumer.query(selector, payload, attachment)]

    assert replies(selector, b"", PROBE + b"extra") == [(RESPONSE, b"")]
    assert replies(selector, b"PBSZ\5\0\0\0", PROBE) == [(RESPONSE, bytes(5))]
    assert replies(selector, b"PBSZ\1\0\0\4", PROBE) == [(RESPONSE, b"")]
    assert replies(selector, b"", b"\3\2") == replies(selector, b"", b"") == []
    assert replies(selector.replace("/*/", "/other/"), b"", REQUEST) == []
    assert [kind for kind, _ in replies(selector, b"short", REQUEST)] == [ACK, ERROR]

    for op in ("cancel", "result"):
        answers = replies(consumer.action_selector(op), b"\x09a", REQUEST)
        assert [kind for kind, _ in answers] == [ACK, ERROR]
    [_, (kind, payload)] = replies(consumer.action_selector("goal"), b"\1ashort", REQUEST)
    assert (kind, payload[0]) == (RESPONSE, 0) and b"not a message" in payload
