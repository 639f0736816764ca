"""Each feature of serving through each interface, on small and on large input.

Calls go one at a time in the `tools` profile. Times include the provider and the client's JSON.
"""

import asyncio
import base64
import io
import json
import os
import time
from contextlib import AsyncExitStack
from functools import partial
from statistics import median

import uvloop
from PIL import Image

from client import Connection
from documents import write_documents
from harness import ROUNDS, print_head, print_row, script, serving, started
from peppy_mapping import format_time
from ways import Http, Stdio

PICTURES = {"photo": "JPEG", "depth_png": "`png16`", "depth_grey": "`depth_range`"}


def point(index):
    stamp = format_time(1_800_000_000 * 10**9 + index * 10**9 // 7)
    return {"x": index / 7, "y": 1.5, "pose": {"frame": "map", "stamp": stamp}}


def is_picture(result):
    frame, fields = result["content"]
    picture = Image.open(io.BytesIO(base64.b64decode(frame["data"])))
    picture.load()
    return picture.width == json.loads(fields["text"])["width"]


def cases():
    """Each label, with a tool, its arguments, a check of its result, and the calls in a round."""

    def echo(name, arguments, calls=1):
        return name, arguments, lambda result: result["structuredContent"] == arguments, calls

    yield "Small tool call", *echo("small", {"value": -12}, 200)
    for n in (10**4, 10**5):
        yield f"Echo of {n:,} floats", *echo("floats", {"values": [i / 7 for i in range(n)]})
    for n in (10**3, 10**4):
        yield (
            f"Echo of {n:,} nested objects",
            *echo("objects", {"values": list(map(point, range(n)))}),
        )
    for n in (0.5, 5):
        data = base64.b64encode(os.urandom(int(n * 10**6))).decode()
        yield f"Echo of {n} MB of bytes", *echo("blob", {"data": data})
    yield "Action inside the call", *echo("instant", {}, 50)
    yield "Reading tool, 150 KB", "bulk", {}, lambda r: len(r["content"][0]["text"]) > 150_000, 50
    for name, what in PICTURES.items():
        for width, height in [(640, 480), (3840, 2160)]:
            size = {"width": width, "height": height}
            label = f"{width}x{height} of noise, as {what}"
            yield label, name, size, is_picture, 1


async def milliseconds(way, name, arguments, is_right, calls):
    start = time.perf_counter()
    results = [await way.ask("tools/call", name=name, arguments=arguments) for _ in range(calls)]
    taken = time.perf_counter() - start
    assert all(map(is_right, results)), str(results)[:300]
    return taken * 1000 / calls


async def compare(ways):
    async with AsyncExitStack() as stack:
        for way in ways.values():
            await stack.enter_async_context(way)
        await asyncio.sleep(1.5)  # For the first snapshot.
        print_head("ms", *ways)
        for label, *case in cases():
            rounds = [[await milliseconds(w, *case) for w in ways.values()] for _ in range(ROUNDS)]
            print_row(label, *(f"{median(times):.2f}" for times in zip(*rounds, strict=True)))


async def tasks_and_topics(url):
    """What only the `full` profile of 2026-07-28 has."""
    uri = "peppy://resource/camera"

    async def task():
        named = {"taskId": (await caller.ask("tools/call", name="instant"))["taskId"]}
        while (status := (await caller.ask("tasks/get", **named))["status"]) == "working":
            pass
        assert status == "completed"

    async def shoot(**size):
        await caller.ask("tools/call", name="shoot", arguments=size)
        await stream.updated()
        text = (await caller.ask("resources/read", uri=uri))["contents"][0]["text"]
        assert size["width"] % json.loads(text)["width"] == 0

    works = {"A task, from its call to `completed`": task}
    for width, height in [(640, 480), (1920, 1080), (3840, 2160)]:
        label = f"{width}x{height} of noise on a topic, from publishing to reading its JPEG"
        works[label] = partial(shoot, width=width, height=height)
    async with Connection(url) as caller, Connection(url) as stream:
        await stream.listen(uri)
        times = {label: [] for label in works}
        for label, work in [*works.items()] * ROUNDS:
            start = time.perf_counter()
            await work()
            times[label].append((time.perf_counter() - start) * 1000)
    print_head("In the `full` profile", "ms")
    for label, taken in times.items():
        print_row(label, f"{median(taken):.2f}")


def main(folder):
    exposure = write_documents(folder)
    with started(*script("router.py")) as router:
        run = serving([exposure], folder, router.address)
        with (
            started(*script("robot.py", folder, router.address)),
            started(*run, "--port", 0) as command,
            started(*script("embedded.py", exposure, router.address)) as program,
        ):
            ways = {
                "HTTP, 2026-07-28": Http(command.address, modern=True),
                "HTTP, 2025-11-25": Http(command.address, modern=False),
                "stdio": Stdio(*run, "--stdio"),
                "Python API": Http(program.address, modern=True),
            }
            uvloop.run(compare(ways))
        with (
            started(*script("robot.py", folder, router.address)),
            started(*run, "--port", 0) as alone,
        ):
            uvloop.run(tasks_and_topics(alone.address))
