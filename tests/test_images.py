"""Image representations."""

import base64
import io
import random
import resource

import psutil
import pytest
from PIL import Image

from support.client import RpcError
from support.documents import bench

VIEW = "rig.topics.0"
ORANGE, BLUE = (230, 120, 30), (20, 60, 200)


def frame(pixels, encoding, width, height):
    return {"serial": 9, "pixels": pixels, "format": encoding, "w": width, "h": height}


def noise(width, height):
    return frame(random.Random(1).randbytes(width * height * 3), "rgb8", width, height)


def as_jpeg(message, encoding="jpeg"):
    output = io.BytesIO()
    Image.frombytes("RGB", (message["w"], message["h"]), message["pixels"]).save(output, "JPEG")
    return message | {"pixels": output.getvalue(), "format": encoding}


def picture(snapshot):
    image = Image.open(io.BytesIO(base64.b64decode(snapshot["pixels"])))
    assert (image.format, image.size) == ("JPEG", (snapshot["w"], snapshot["h"]))
    return image.convert("RGB")


def two_pixels(encoding, colour):
    r, g, b = colour
    y = round(16 + (65.481 * r + 128.553 * g + 24.966 * b) / 255)
    u = round(128 + (-37.797 * r - 74.203 * g + 112 * b) / 255)
    v = round(128 + (112 * r - 93.786 * g - 18.214 * b) / 255)
    layouts = {
        "rgb8": [r, g, b] * 2,
        "bgr8": [b, g, r] * 2,
        "rgba8": [r, g, b, 0] * 2,
        "bgra8": [b, g, r, 0] * 2,
        "mono8": [r] * 2,
        "yuyv": [y, u, y, v],
        "uyvy": [u, y, v, y],
    }
    return bytes(layouts[encoding])


@pytest.mark.parametrize("encoding", ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "yuyv", "uyvy"])
async def test_each_encoding_becomes_a_jpeg_of_the_right_colours(client, rig, encoding):
    row = two_pixels(encoding, ORANGE) * 16 + two_pixels(encoding, BLUE) * 16
    await rig.publish("frames", frame(row * 48, encoding, 64, 48))
    snapshot = await client.snapshot("rig.view")
    assert (snapshot["serial"], snapshot["format"], snapshot["w"]) == ("9", "mjpeg", 64)
    for x, colour in [(8, ORANGE), (56, BLUE)]:
        expected = (colour[0],) * 3 if encoding == "mono8" else colour
        assert picture(snapshot).getpixel((x, 24)) == pytest.approx(expected, abs=4)


@pytest.mark.parametrize("encoding", ["jpeg", "mjpeg"])
async def test_a_jpeg_is_not_transcoded(client, rig, encoding):
    message = as_jpeg(noise(32, 32), encoding)
    await rig.publish("frames", message)
    snapshot = await client.snapshot("rig.view")
    assert (base64.b64decode(snapshot["pixels"]), snapshot["format"]) == (
        message["pixels"],
        encoding,
    )


async def test_raw_passes_any_bytes_through(connect, rig):
    raw = {f"{VIEW}.representation.image": "raw", f"{VIEW}.on_oversize": "reject"}
    client = await connect(bench(raw))
    await rig.publish("frames", frame(b"\1\2\3", "z16", 5, 5))
    assert await client.snapshot("rig.view") == frame("AQID", "z16", 5, 5) | {"serial": "9"}


async def test_quality_is_applied_and_defaults_to_80(connect, rig):
    edits = [{"manifest.tag": f"q{q}", f"{VIEW}.representation.quality": q} for q in (20, 80)]
    clients = await connect(*map(bench, [*edits, {}]))
    await rig.publish("frames", noise(64, 64))
    low, high, default = [(await client.snapshot("rig.view"))["pixels"] for client in clients]
    assert len(low) < len(high) and high == default


async def test_the_cap_applies_after_the_representation(connect, rig):
    client = await connect(bench({f"{VIEW}.on_oversize": "reject"}))
    await rig.publish("frames", frame(bytes(640 * 480 * 3), "rgb8", 640, 480))
    assert picture(await client.snapshot("rig.view")).size == (640, 480)


@pytest.mark.parametrize("prepare", [dict, as_jpeg])
async def test_downscale_halves_until_the_snapshot_fits(client, rig, prepare):
    await rig.publish("frames", prepare(noise(803, 601)))
    assert len((await client.read("rig.view"))["contents"][0]["text"]) <= 20000
    assert picture(await client.snapshot("rig.view")).size == (200, 150)


@pytest.mark.parametrize("linux", [True, False])
async def test_downscale_keeps_the_largest_size_that_fits(connect, rig, monkeypatch, linux):
    """An encoder is stopped once its output is too large, which must never cut a picture."""
    if not linux:
        monkeypatch.delattr("os.memfd_create", raising=False)
    roomy = await connect(bench({f"{VIEW}.max_result_bytes": 10**7}))
    await rig.publish("frames", noise(1600, 1200))
    whole = (await roomy.read("rig.view"))["contents"][0]["text"]
    caps = [len(whole), len(whole) - 1, len(whole) * 9 // 10, len(whole) // 2]
    edits = [{"manifest.tag": f"c{cap}", f"{VIEW}.max_result_bytes": cap} for cap in caps]
    exact, *tighter = await connect(*map(bench, edits))
    await rig.publish("frames", noise(1600, 1200))
    assert (await exact.read("rig.view"))["contents"][0]["text"] == whole
    for client in tighter:
        assert picture(await client.snapshot("rig.view")).size == (800, 600)


@pytest.mark.parametrize("on_oversize", ["downscale", "reject"])
async def test_a_limit_on_the_size_of_files_cuts_no_picture(connect, rig, on_oversize):
    edits = {f"{VIEW}.max_result_bytes": 10**6, f"{VIEW}.on_oversize": on_oversize}
    client, process = await connect(bench(edits)), psutil.Process()
    await client.request("tools/list")  # The server opens its own descriptors.
    before, descriptors = resource.getrlimit(resource.RLIMIT_FSIZE), process.num_fds()
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        await rig.publish("frames", noise(200, 150))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert process.num_fds() <= descriptors
    assert picture(await client.snapshot("rig.view")).size == (200, 150)


@pytest.mark.parametrize(
    ("edits", "message", "words"),
    [
        ({f"{VIEW}.on_oversize": "reject"}, noise(400, 300), "above `max_result_bytes` of 20000"),
        ({f"{VIEW}.max_result_bytes": 300}, noise(64, 64), "at its smallest"),
        ({}, frame(bytes(11), "rgb8", 2, 2), "has 12 bytes, not 11"),
        ({}, frame(bytes(8), "z16", 2, 2), "'z16' is not one of"),
        ({}, frame(bytes(6), "yuyv", 3, 1), "even width"),
        ({}, frame(b"", "rgb8", 0, 0), "cannot be 0x0"),
        ({}, frame(bytes(70000), "mono8", 1, 70000), "cannot be 1x70000"),
        ({}, frame(b"", "rgb8", 9000, 9000), "64 megapixels"),
        ({}, frame(bytes(30000), "mjpeg", 8, 8), "cannot be decoded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_unusable_frame_is_dropped_with_its_reason(connect, rig, edits, message, words):
    client = await connect(bench(edits))
    await rig.publish("frames", message)
    with pytest.raises(RpcError, match=f"unavailable.*{words}"):
        await client.read("rig.view")


@pytest.mark.parametrize("edge", [9000, 60000])
async def test_a_jpeg_that_claims_a_huge_size_is_not_decoded(client, rig, edge):
    message = as_jpeg(noise(400, 300))
    size = (300).to_bytes(2) + (400).to_bytes(2)
    message["pixels"] = message["pixels"].replace(size, edge.to_bytes(2) * 2, 1)
    await rig.publish("frames", message)
    with pytest.raises(RpcError, match="64 megapixels"):
        await client.read("rig.view")
