"""A lean HTTP client, so that the load generator takes little of the machine."""

import asyncio
import re
from urllib.parse import urlsplit

import msgspec

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {
        "extensions": {"io.modelcontextprotocol/tasks": {}}
    },
}


def request(url: str, method: str, **params: object) -> bytes:
    params["_meta"] = META | params.get("_meta", {})
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    body, parts = msgspec.json.encode(message), urlsplit(url)
    name = params.get("name") or params.get("uri") or params.get("taskId")
    head = [
        f"POST {parts.path} HTTP/1.1",
        f"Host: {parts.netloc}",
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
        "MCP-Protocol-Version: 2026-07-28",
        f"Mcp-Method: {method}",
        *([f"Mcp-Name: {name}"] if name else []),
        f"Content-Length: {len(body)}",
    ]
    return "\r\n".join([*head, "", ""]).encode() + body


class Connection:
    def __init__(self, url: str) -> None:
        self.url = url

    async def __aenter__(self) -> "Connection":
        port = urlsplit(self.url).port
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.writer.close()

    async def exchange(self, raw: bytes) -> bytes:
        self.writer.write(raw)
        head = await self.reader.readuntil(b"\r\n\r\n")
        return await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))

    async def ask(self, method: str, **params: object) -> dict | None:
        """The result, or `None` for an error."""
        answer = await self.exchange(request(self.url, method, **params))
        return msgspec.json.decode(answer).get("result")

    async def listen(self, uri: str) -> None:
        wanted = {"resourceSubscriptions": [uri]}
        self.writer.write(request(self.url, "subscriptions/listen", notifications=wanted))
        await self.reader.readuntil(b"acknowledged")

    async def updated(self) -> None:
        await asyncio.wait_for(self.reader.readuntil(b"resources/updated"), 10)


async def first_result(url: str, method: str, **params: object) -> dict:
    async with asyncio.timeout(20), Connection(url) as connection:
        while not (result := await connection.ask(method, **params)):
            await asyncio.sleep(0.005)
        return result
