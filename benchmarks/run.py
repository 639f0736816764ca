"""Times each feature through its real interface: `uv run benchmarks/run.py`.

Every answer is checked before it counts. Figures are medians; the two servers take turns.
"""

import asyncio
import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import uvloop

from client import Connection, request
from documents import TOOLS, write_documents

HERE = Path(__file__).parent
PEPPY = Path(sys.executable).with_name("peppy")
ROUNDS, ROUND_SECS = 5, 1.0
SMALL = {"name": "small", "arguments": {"value": -12}}
BULK = {"uri": "peppy://resource/bulk"}


@contextmanager
def started(*command):
    """Yields the last word of the process's first line."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


async def first_result(url, method, **params):
    async with asyncio.timeout(20), Connection(url) as connection:
        while not (result := await connection.ask(method, **params)):
            await asyncio.sleep(0.005)
        return result


async def rate(url, connections, method, params, is_right):
    raw, end = request(url, method, **params), time.perf_counter() + ROUND_SECS

    async def work():
        count, known_right = 0, b""
        async with Connection(url) as connection:
            while time.perf_counter() < end:
                # Decoding costs more than serving, so only an answer that is new is decoded.
                answer = await connection.exchange(raw)
                if (steady := answer.rpartition(b'"ttlMs"')[0] or answer) != known_right:
                    assert is_right(json.loads(answer)["result"]), answer[:300]
                    known_right = steady
                count += 1
        return count

    return sum(await asyncio.gather(*(work() for _ in range(connections)))) / ROUND_SECS


async def side_by_side(ours, peer):
    print(
        "| Per second | Connections | This server | Official SDK | Ratio |\n|---|---|---|---|---|"
    )
    for url in (ours, peer):
        snapshot = json.loads(
            (await first_result(url, "resources/read", **BULK))["contents"][0]["text"]
        )
    cases = [
        ("Tool calls", "tools/call", SMALL, lambda r: r["structuredContent"] == {"value": -12}),
        (
            "Reads of 150 KB",
            "resources/read",
            BULK,
            lambda r: json.loads(r["contents"][0]["text"]) == snapshot,
        ),
    ]
    for label, *case in cases:
        for connections in (1, 32):
            rounds = [
                [await rate(u, connections, *case) for u in (ours, peer)] for _ in range(ROUNDS)
            ]
            a, b = map(median, zip(*rounds, strict=True))
            print(f"| {label} | {connections} | {a:,.0f} | {b:,.0f} | {a / b:.1f}x |", flush=True)


async def report(label, action):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        await action()
        times.append(time.perf_counter() - start)
    print(f"| {label} | {median(times) * 1000:,.1f} |", flush=True)


async def over_http(url):
    point = {
        "x": 0.5,
        "y": 1.5,
        "pose": {"frame": "map", "stamp": "2026-08-21T12:00:00.000000001Z"},
    }
    echoes = [
        *(
            (f"{n:,} floats", "floats", {"values": [i / 7 for i in range(n)]})
            for n in (10**4, 10**5)
        ),
        *((f"{n:,} nested objects", "objects", {"values": [point] * n}) for n in (10**3, 10**4)),
        *(
            (f"{n} MB of bytes", "blob", {"data": base64.b64encode(os.urandom(n * 10**6)).decode()})
            for n in (1, 5)
        ),
    ]
    async with Connection(url) as connection, Connection(url) as stream:
        for label, name, arguments in echoes:

            async def echo(name=name, arguments=arguments):
                result = await connection.ask("tools/call", name=name, arguments=arguments)
                assert result["structuredContent"] == arguments

            await report(f"Tool call that echoes {label}", echo)

        async def task():
            task_id = (await connection.ask("tools/call", name="instant"))["taskId"]
            while (view := await connection.ask("tasks/get", taskId=task_id))[
                "status"
            ] == "working":
                pass
            assert view["status"] == "completed"

        await report("Task, from call to `completed`", task)

        uri = "peppy://resource/camera"
        wanted = {"resourceSubscriptions": [uri]}
        stream.writer.write(request(url, "subscriptions/listen", notifications=wanted))
        await stream.reader.readuntil(b"acknowledged")
        for width, height in [(640, 480), (1920, 1080), (3840, 2160)]:

            async def shoot(size={"width": width, "height": height}):  # noqa: B006
                await connection.ask("tools/call", name="shoot", arguments=size)
                await asyncio.wait_for(stream.reader.readuntil(b"resources/updated"), 10)
                text = (await connection.ask("resources/read", uri=uri))["contents"][0]["text"]
                assert size["width"] % json.loads(text)["width"] == 0

            await report(
                f"{width}x{height} frame of noise, from publish to a JPEG under 512 KiB", shoot
            )


async def commands(folder):
    async def succeed(*arguments):
        subprocess.run([PEPPY, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)

    await report("`peppy --help`", lambda: succeed("--help"))
    for tools in (0, 200, 2000):
        path = write_documents(folder / str(tools), tools)
        label = f"`peppy mcp catalog`, {tools + TOOLS:,} tools"
        await report(label, lambda p=path: succeed("mcp", "catalog", p, "--contracts", p.parent))

    with ExitStack() as demos:

        async def demo():
            url = demos.enter_context(started(PEPPY, "demo", "--port", 0))
            await first_result(
                url, "resources/read", uri="peppy://resource/front_camera.latest_frame"
            )

        await report("`peppy demo`, from start to the first frame read", demo)


async def main(folder):
    os.environ["PEPPY_HOME"] = str(folder)
    exposure = write_documents(folder / "served")
    with started(sys.executable, HERE / "robot.py", exposure.parent) as router:
        link = ("--link", "load=load_inst@robot", "--connect", router, "--port", 0)
        with started(PEPPY, "mcp", "run", exposure, "--contracts", exposure.parent, *link) as ours:
            with started(sys.executable, HERE / "sdk_peer.py", exposure.parent, router) as peer:
                await side_by_side(ours, peer)
            print("\n| Work | ms |\n|---|---|")
            await over_http(ours)
    await commands(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        uvloop.run(main(Path(scratch)))
