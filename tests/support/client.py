"""An MCP client that hides nothing, for tests of the protocol itself."""

import asyncio
import inspect
import json
from contextlib import asynccontextmanager

import httpx2

REVISION = "2026-07-28"
PREFIX = "io.modelcontextprotocol/"
TASKS = {"extensions": {PREFIX + "tasks": {}}}
YES = {"confirmation": {"action": "accept", "content": {"confirm": True}}}


class RpcError(Exception):
    def __init__(self, status, error):
        super().__init__(error["message"])
        self.status, self.code, self.data = status, error["code"], error.get("data")


def envelope(method, capabilities=TASKS, version=REVISION, **params):
    """The body and headers of a request."""
    meta = {PREFIX + "protocolVersion": version, PREFIX + "clientCapabilities": capabilities}
    body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": {**params, "_meta": meta}}
    headers = {
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": version,
        "mcp-method": method,
    }
    for key in ("name", "uri", "taskId"):
        if isinstance(params.get(key), str):
            headers["mcp-name"] = params[key]
    return body, headers


class Client:
    def __init__(self, url):
        self.url = url
        limits = httpx2.Limits(max_connections=None)
        self.http = httpx2.AsyncClient(timeout=20, trust_env=False, verify=False, limits=limits)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.http.aclose()

    async def post(self, body, headers):
        return await self.http.post(self.url, json=body, headers=headers)

    async def request(self, method, **params):
        response = await self.post(*envelope(method, **params))
        if "error" in response.json():
            raise RpcError(response.status_code, response.json()["error"])
        assert response.status_code == 200
        return response.json()["result"]

    async def read(self, name):
        return await self.request("resources/read", uri=f"peppy://resource/{name}")

    async def snapshot(self, name):
        return json.loads((await self.read(name))["contents"][0]["text"])

    async def first_snapshot(self, name):
        async def attempt():
            try:
                return [await self.snapshot(name)]
            except RpcError as error:
                assert "unavailable" in str(error) or "stale" in str(error)

        return (await eventually(attempt))[0]

    async def call(self, name, /, **arguments):
        return await self.request("tools/call", name=name, arguments=arguments)

    async def start(self, name, /, **arguments):
        return (await self.call(name, **arguments))["taskId"]

    async def task(self, task_id):
        return await self.request("tasks/get", taskId=task_id)

    async def answer(self, task_id, responses=YES):
        return await self.request("tasks/update", taskId=task_id, inputResponses=responses)

    async def cancel(self, task_id):
        return await self.request("tasks/cancel", taskId=task_id)

    async def task_when(self, task_id, condition):
        async def attempt():
            task = await self.task(task_id)
            return condition(task) and task

        return await eventually(attempt)

    async def ending(self, task_id):
        return await self.task_when(task_id, lambda task: task["status"] != "working")

    async def feedback(self, task_id):
        return await self.task_when(task_id, lambda t: t.get("statusMessage", "").startswith("{"))

    @asynccontextmanager
    async def listen(self, **notifications):
        """An iterator over the messages of the stream."""
        body, headers = envelope("subscriptions/listen", notifications=notifications)
        async with self.http.stream("POST", self.url, json=body, headers=headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            assert response.headers["x-accel-buffering"] == "no"
            lines = response.aiter_lines()
            yield (json.loads(line[5:]) async for line in lines if line.startswith("data:"))


def error_of(result):
    """The code and the text of a tool error."""
    assert result["isError"] is True
    assert "structuredContent" not in result
    return result["_meta"]["peppy/error"]["code"], result["content"][0]["text"]


async def first_answer(official_client, tool):
    """Of a tool that reads a topic, which has none before the first message."""

    async def attempt():
        result = await official_client.call_tool(tool)
        return not result.is_error and result

    return await eventually(attempt)


async def eventually(attempt):
    """The first true value of `attempt()`, for what another thread or process brings about."""
    async with asyncio.timeout(20):
        while True:
            value = attempt()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.01)
