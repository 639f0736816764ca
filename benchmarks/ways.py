"""Clients of the `tools` profile, one for each way to reach it."""

import asyncio
import re
from urllib.parse import urlsplit

from msgspec import json

from client import META, Connection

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

    async def __aenter__(self):
        await super().__aenter__()
        assert self.meta or await self.ask("initialize", **HELLO)
        return self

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
    def __init__(self, *command):
        self.command = list(map(str, command))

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
