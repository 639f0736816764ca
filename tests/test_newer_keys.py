"""`picture`, `progress_timeout_ms`, `png16`, `depth_range`, and `representation` on a service."""

import base64
import io
import json
import random
import struct

import pytest
from PIL import Image

from peppy_stack import Deployment, mocks, serve
from peppy_wire import Ending
from support.client import Client, RpcError, error_of
from support.documents import REMOVE, bench, check

VIEW, STATUS, GO = "rig.topics.0", "rig.services.2", "rig.actions.0"
FIELDS = {"data": "pixels", "encoding": "format", "width": "w", "height": "h"}
LOOK = {"tool": "rig.look", "description": "Look."}
PICTURE = {f"{VIEW}.picture": LOOK}
PNG16 = {f"{VIEW}.representation.image": "png16"}
GREY = {f"{VIEW}.representation.depth_range": {"near": 1000, "far": 3000}}
WATCHED = {f"{GO}.deadline_ms": REMOVE, f"{GO}.progress_timeout_ms": 500}
PHOTO = {
    "interfaces.services.2.response_message_format": {
        **{"text": "string", "level": "f64"},
        **{"pixels": "bytes", "format": "string", "w": "u32", "h": "u32"},
    }
}


def photo(image="jpeg", **policies):
    policies = {"representation": {"image": image, "fields": dict(FIELDS)}, **policies}
    return {f"{STATUS}.max_result_bytes": 20000} | {f"{STATUS}.{k}": v for k, v in policies.items()}


def frame(pixels, encoding, width, height):
    other = {"serial": 9, "text": "ok", "level": float("nan")}
    return other | {"pixels": pixels, "format": encoding, "w": width, "h": height}


def depths(samples, width, encoding="z16"):
    return frame(struct.pack(f"<{len(samples)}H", *samples), encoding, width, len(samples) // width)


def noise(width, height):
    return frame(random.Random(1).randbytes(width * height * 3), "rgb8", width, height)


def opened(data):
    return Image.open(io.BytesIO(base64.b64decode(data)))


def test_each_key_is_in_the_catalog():
    checked = check(PICTURE | GREY | WATCHED | photo("png16", on_oversize="downscale"), PHOTO)
    catalog = checked.catalog.to_json()
    view, status, go = catalog["resources"][0], catalog["tools"][2], catalog["tasks"][0]
    assert view["picture"] == LOOK
    assert view["policies"]["representation"]["depth_range"] == {"near": 1000, "far": 3000}
    assert status["representation"] == {"image": "png16", "fields": FIELDS}
    assert status["on_oversize"] == "downscale"
    assert go["progress_timeout_ms"] == 500 and "deadline_ms" not in go


@pytest.mark.parametrize(
    ("edits", "rule"),
    [
        ({f"{VIEW}.picture": LOOK | {"tool": "rig.go"}}, "public-name-claimed-twice"),
        ({f"{VIEW}.picture": LOOK | {"tool": "rig.view"}}, "public-name-claimed-twice"),
        ({f"{VIEW}.picture": LOOK | {"tool": "rig_view"}}, "unportable-name"),
        ({f"{GO}.tool": "a" * 65}, "unportable-name"),
        ({f"{GO}.tool": "a" * 128}, "unportable-name"),
        ({f"{VIEW}.picture": {"tool": "rig.look"}}, "missing-key"),
        ({f"{VIEW}.picture": "rig.look"}, "invalid-value"),
        ({"rig.topics.1.picture": LOOK}, "picture-without-jpeg"),
        (PICTURE | {f"{VIEW}.representation.image": "jpg"}, "invalid-value"),
        (PNG16 | {f"{VIEW}.representation.quality": 50}, "quality-on-raw"),
        ({f"{VIEW}.representation.depth_range": {"near": 0, "far": 900}}, "invalid-value"),
        ({f"{VIEW}.representation.depth_range": {"near": 900}}, "missing-key"),
        ({f"{GO}.deadline_ms": REMOVE}, "missing-key"),
        ({f"{GO}.deadline_ms": REMOVE, f"{GO}.progres_timeout_ms": 5}, "unknown-key"),
        (
            {
                "rig.actions.1.progress_timeout_ms": 5,
                "rig.actions.1.member": "move",
                f"{GO}.member": "grip",
            },
            "progress-timeout-with-deadline",
        ),
        ({f"{VIEW}.picture": {"resource": "a", "description": "A."}}, "unknown-key"),
        (WATCHED | {f"{GO}.progress_timeout_ms": 0}, "invalid-value"),
        ({f"{STATUS}.on_oversize": "downscale"}, "downscale-without-jpeg"),
        (photo("raw", on_oversize="downscale"), "downscale-without-jpeg"),
        (photo(on_oversize="reject", max_result_bytes=REMOVE), "on-oversize-without-limit"),
        (
            photo() | {f"{STATUS}.representation.fields": FIELDS | {"data": "text"}},
            "image-field-type",
        ),
        (
            {"rig.services.1.representation": {"image": "raw", "fields": FIELDS}},
            "representation-without-format",
        ),
    ],
)
def test_a_mistake_is_told_once(edits, rule):
    checked = check(edits, PHOTO)
    assert [violation.rule for violation in checked.violations] == [rule]
    assert (checked.catalog is not None) == (rule == "unportable-name")


async def test_an_unportable_name_keeps_only_the_tools_profile_from_serving(connect):
    client = await connect(check({f"{GO}.tool": "a" * 65}).catalog)
    assert await client.request("tools/list")
    client.url += "?profile=tools"
    with pytest.raises(RpcError, match="more than 64 characters"):
        await client.call("rig_status")


@pytest.mark.parametrize("encoding", ["z16", "mono16", "16UC1"])
async def test_png16_keeps_every_sample(connect, rig, encoding):
    client = await connect(bench(PNG16))
    message = depths([0, 1, 255, 256, 4660, 65535], 3, encoding)
    await rig.publish("frames", message)
    snapshot = await client.snapshot("rig.view")
    image = opened(snapshot["pixels"])
    assert (snapshot["format"], image.format, image.size) == ("png", "PNG", (3, 2))
    assert image.tobytes() == message["pixels"]


@pytest.mark.parametrize("as_png", [False, True])
async def test_png16_is_downscaled_without_making_up_depths(connect, rig, as_png):
    client = await connect(bench(PNG16))
    message = depths(random.Random(1).choices([0, 5000], k=800 * 600), 800)
    if as_png:
        output = io.BytesIO()
        Image.frombytes("I;16", (800, 600), message["pixels"]).save(output, "PNG")
        message |= {"pixels": output.getvalue(), "format": "png"}
    await rig.publish("frames", message)
    snapshot = await client.snapshot("rig.view")
    image = opened(snapshot["pixels"])
    assert image.size == (snapshot["w"], snapshot["h"]) == (100, 75)
    assert set(image.get_flattened_data()) == {0, 5000}


async def test_depth_range_shows_near_white_and_far_or_nothing_black(connect, rig):
    client = await connect(bench(GREY | PICTURE))
    levels = {0: 0, 1: 255, 1000: 255, 2000: 128, 3000: 0, 65535: 0}
    await rig.publish("frames", depths([s for s in levels for _ in range(8)] * 8, 48))
    image = opened((await client.call("rig.look"))["content"][0]["data"])
    assert [image.getpixel((x, 4)) for x in range(4, 48, 8)] == pytest.approx(
        [*levels.values()], abs=2
    )


@pytest.mark.parametrize(
    ("edits", "message", "words"),
    [
        (PNG16, noise(4, 4), "'rgb8' is not one of z16"),
        (GREY, noise(4, 4), "'rgb8' is not one of z16"),
        (PNG16, frame(bytes(7), "z16", 2, 2), "has 8 bytes, not 7"),
        (PNG16, frame(bytes(30000), "png", 8, 8), "cannot be decoded"),
        ({}, depths([1], 1), "depth needs `png16` or a `depth_range`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_unusable_depth_frame_is_dropped(connect, rig, edits, message, words):
    client = await connect(bench(edits))
    await rig.publish("frames", message)
    with pytest.raises(RpcError, match=words):
        await client.read("rig.view")


async def test_a_false_or_cut_jpeg_is_never_given_as_an_image(connect, rig, clock):
    client, output = await connect(bench(PICTURE)), io.BytesIO()
    Image.new("L", (8, 8)).save(output, "JPEG")
    whole = output.getvalue()
    for data, usable in [(b"text", False), (whole[:-9], False), (whole + bytes(99), True)]:
        clock.advance(1000)
        await rig.publish("frames", frame(data, "jpeg", 8, 8))
        assert ("isError" not in await client.call("rig.look")) == usable


@pytest.mark.parametrize("profile", ["full", "tools"])
async def test_a_service_answers_with_a_picture_within_its_cap(connect, rig, profile):
    catalog = check(photo(on_oversize="downscale"), PHOTO).catalog
    client, rig.response = await connect(catalog, profile=profile), noise(400, 300)
    tool = (await client.request("tools/list"))["tools"][2]
    result = await client.call(tool["name"])
    image, fields = result["content"]
    assert "outputSchema" not in tool and "structuredContent" not in result
    assert (image["mimeType"], opened(image["data"]).size) == ("image/jpeg", (100, 75))
    shown = {"text": "ok", "level": "NaN", "format": "mjpeg", "w": 100, "h": 75}
    assert json.loads(fields["text"]) == shown


async def test_a_raw_frame_is_an_embedded_resource(connect, rig):
    client = await connect(check(photo("raw"), PHOTO).catalog)
    rig.response = frame(b"\1\2\3", "bayer", 3, 1)
    block, fields = (await client.call("rig.status"))["content"]
    assert (block["type"], block["resource"]["blob"]) == ("resource", "AQID")
    assert json.loads(fields["text"])["format"] == "bayer"


async def test_a_service_with_no_usable_picture_says_why(connect, rig):
    client, rig.response = await connect(check(photo(), PHOTO).catalog), noise(400, 300)
    assert error_of(await client.call("rig.status"))[0] == "result_too_large"
    for encoding in ("", "mjpeg"):
        rig.response = frame(b"", encoding, 0, 0) | {"text": "lens cap on", "level": 0.0}
        code, text = error_of(await client.call("rig.status"))
        assert code == "unreadable_answer" and "ran, but" in text and "lens cap on" in text
    rig.response["text"] *= 2000
    assert "lens cap" not in error_of(await client.call("rig.status"))[1]


async def test_feedback_keeps_a_goal_alive_and_silence_cancels_it(connect, rig, clock):
    client = await connect(bench(WATCHED))
    handle = await client.call("rig.go", label="a")
    [goal] = rig.goals
    for _ in range(200):
        clock.advance(499)
        goal.feedback({"progress": 0.5})
    assert (handle["ttlMs"], goal.cancels) == (86_400_000, 0)
    clock.advance(500)
    assert goal.cancels == 1
    goal.end(Ending.CANCELLED, {"travelled": 1.0})
    task = await client.task(handle["taskId"])
    assert task["status"] == "failed"
    assert "no feedback for 500 ms; the goal has stopped" in task["statusMessage"]


async def test_a_goal_with_a_progress_timeout_ends_within_its_ttl(connect, rig, clock):
    client = await connect(bench(WATCHED | {f"{GO}.progress_timeout_ms": 10**9}))
    task_id = await client.start("rig.go", label="a")
    clock.advance(86_400_000)
    assert (rig.goals[0].cancels, (await client.task(task_id))["status"]) == (1, "failed")


@pytest.mark.parametrize(("view", "image"), [(PNG16, "jpeg"), (GREY, "png16")])
async def test_the_mocks_fill_each_key(view, image):
    catalogs = [check(view | WATCHED | photo(image, on_oversize="downscale"), PHOTO).catalog]
    deployment = Deployment(catalogs, providers=mocks(catalogs), port=0, profile="tools")
    async with serve(deployment) as served, Client(served.urls[0]) as client:
        await client.first_snapshot("rig.view")
        for tool in ("rig_view", "rig_status"):
            low, high = (
                opened((await client.call(tool))["content"][0]["data"]).convert("I").getextrema()
            )
            assert high - low > 50
        assert (await client.ending(await client.start("rig_go", label="a")))[
            "status"
        ] == "completed"
