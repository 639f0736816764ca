"""Times the `tools` profile over each transport and era: `uv run benchmarks/hosts.py`.

Every answer is checked before it counts. Figures are medians; the three ways take turns.
"""

import asyncio
import base64
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import uvloop
from msgspec import json

from client import META, Connection
from documents import write_documents
from run import HERE, PEPPY, started

ROUNDS = 7
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}


def message(method, params):
    return json.encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


class Http(Connection):
    """With `modern`, MCP 2026-07-28 and no tasks; else a session of 2025-11-25."""

    def __init__(self, url, modern):
        super().__init__(url)
        self.meta = {"_meta": META | {"io.modelcontextprotocol/clientCapabilities": {}}}
        self.headers = "MCP-Protocol-Version: 2026-07-28\r\n"
        if not modern:
            self.meta, self.headers = {}, ""

    async def ask(self, method, **params):
        body = message(method, params | self.meta)
        self.writer.write(
            f"POST {urlsplit(self.url).path}?profile=tools HTTP/1.1\r\nHost: localhost\r\n"
            f"Accept: application/json, text/event-stream\r\n{self.headers}"
            f"Mcp-Method: {method}\r\nMcp-Name: {params.get('name')}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        if method == "initialize":
            self.headers = re.search("mcp-session-id: .*\n", head)[0]
        if length := re.search(r"content-length: (\d+)", head):
            return json.decode(await self.reader.readexactly(int(length[1])))["result"]
        events = await self.reader.readuntil(b"\r\n0\r\n\r\n")
        return json.decode(re.search(b"data: (.*)", events)[1])["result"]


class Stdio:
    def __init__(self, *arguments):
        self.command = [PEPPY, *map(str, arguments), "--stdio"]

    async def __aenter__(self):
        pipes = {"stdin": -1, "stdout": -1, "stderr": asyncio.subprocess.DEVNULL}
        self.process = await asyncio.create_subprocess_exec(*self.command, limit=2**26, **pipes)
        assert await self.ask("initialize", **HELLO)
        return self

    async def __aexit__(self, *_):
        self.process.stdin.close()
        assert await self.process.wait() == 0

    async def ask(self, method, **params):
        self.process.stdin.write(message(method, params) + b"\n")
        return json.decode(await self.process.stdout.readline())["result"]


def cases():
    """Each label, with a tool, its arguments, a check of its result, and the calls in a round."""

    def echo(name, arguments, calls=1):
        return name, arguments, lambda result: result["structuredContent"] == arguments, calls

    yield "Small tool call", *echo("small", {"value": -12}, 200)
    yield "Echo of 100,000 floats", *echo("floats", {"values": [i / 7 for i in range(10**5)]})
    yield "Echo of 5 MB", *echo("blob", {"data": base64.b64encode(os.urandom(5 * 10**6)).decode()})
    yield "Action inside the call", *echo("instant", {}, 50)
    yield "Reading tool, 150 KB", "bulk", {}, lambda r: len(r["content"][0]["text"]) > 150_000, 50
    for name, what in [
        ("photo", "JPEG"),
        ("depth_png", "`png16`"),
        ("depth_grey", "`depth_range`"),
    ]:
        for width, height in [(640, 480), (3840, 2160)]:
            size = {"width": width, "height": height}
            label = f"{width}x{height} of noise from a service, as {what}"
            yield label, name, size, lambda result: result["content"][0]["type"] == "image", 1


async def milliseconds(way, name, arguments, is_right, calls):
    start = time.perf_counter()
    for _ in range(calls):
        result = await way.ask("tools/call", name=name, arguments=arguments)
        assert is_right(result), str(result)[:300]
    return (time.perf_counter() - start) * 1000 / calls


async def main(folder):
    os.environ["PEPPY_HOME"] = str(folder)
    exposure = write_documents(folder)
    with started(sys.executable, HERE / "robot.py", folder) as router:
        run = ("mcp", "run", exposure, "--contracts", folder, "--connect", router)
        run += ("--link", "load=load_inst@robot")
        with started(PEPPY, *run, "--port", 0) as url:
            async with Http(url, True) as modern, Http(url, False) as older, Stdio(*run) as stdio:
                await older.ask("initialize", **HELLO)
                await asyncio.sleep(1.5)  # For the first snapshot.
                print("| ms | HTTP, 2026-07-28 | HTTP, 2025-11-25 | stdio |\n|---|---|---|---|")
                for label, *case in cases():
                    ways = (modern, older, stdio)
                    rounds = [[await milliseconds(w, *case) for w in ways] for _ in range(ROUNDS)]
                    figures = (f"{median(times):.2f}" for times in zip(*rounds, strict=True))
                    print("|", " | ".join([label, *figures]), "|", flush=True)
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        async with Stdio("demo"):
            ready = time.perf_counter()
        times.append((ready - start, time.perf_counter() - ready))
    up, down = (median(each) * 1000 for each in zip(*times, strict=True))
    print(f"\n`peppy demo --stdio` answers after {up:.0f} ms, and exits after {down:.0f} ms.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        uvloop.run(main(Path(scratch)))
