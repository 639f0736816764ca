"""Each feature of serving through each interface, on small and on large input.

Calls go one at a time in the `tools` profile. Times include the provider and the client's JSON.
"""

import asyncio
import base64
import os
import time
from contextlib import AsyncExitStack
from statistics import median

import uvloop

from documents import write_documents
from harness import ROUNDS, print_head, print_row, script, serving, started
from peppy_mapping import format_time
from ways import Http, Stdio

PICTURES = {"photo": "JPEG", "depth_png": "`png16`", "depth_grey": "`depth_range`"}


def point(index):
    stamp = format_time(1_800_000_000 * 10**9 + index * 10**9 // 7)
    return {"x": index / 7, "y": 1.5, "pose": {"frame": "map", "stamp": stamp}}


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
            yield label, name, size, lambda result: result["content"][0]["type"] == "image", 1


async def milliseconds(way, name, arguments, is_right, calls):
    start = time.perf_counter()
    for _ in range(calls):
        result = await way.ask("tools/call", name=name, arguments=arguments)
        assert is_right(result), str(result)[:300]
    return (time.perf_counter() - start) * 1000 / calls


async def compare(ways):
    async with AsyncExitStack() as stack:
        for way in ways.values():
            await stack.enter_async_context(way)
        await asyncio.sleep(1.5)  # For the first snapshot.
        print_head("ms", *ways)
        for label, *case in cases():
            rounds = [[await milliseconds(w, *case) for w in ways.values()] for _ in range(ROUNDS)]
            print_row(label, *(f"{median(times):.2f}" for times in zip(*rounds, strict=True)))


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
