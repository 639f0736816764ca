"""The official Python client in both of its modes, against `peppy` over HTTP and over stdio."""

import asyncio
import warnings
from contextlib import ExitStack, asynccontextmanager

import mcp
import pytest

from support.client import REVISION, eventually, first_answer
from support.processes import PEPPY, serving
from support.robot import linked

POSE = "peppy://resource/rig.pose"


@asynccontextmanager
async def connected(transport, router, **options):
    command = linked(router)
    with ExitStack() as stack:
        if transport == "http":
            server = stack.enter_context(serving(*command)).url + "?profile=tools"
        else:
            server = mcp.StdioServerParameters(command=str(PEPPY), args=[*command, "--stdio"])
        async with mcp.Client(server, cache=None, **options) as client:
            yield client


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "revision"), [("auto", REVISION), ("legacy", "2025-11-25")])
async def test_it_looks_listens_calls_confirms_and_cancels(
    robot, router, transport, mode, revision
):
    heard, progress = asyncio.Queue(), asyncio.Queue()

    async def ask(_, form):
        return mcp.types.ElicitResult(action="accept", content={"confirm": "cup" in form.message})

    async def on_progress(*told):
        await progress.put(told)

    options = {"mode": mode, "elicitation_callback": ask, "message_handler": heard.put}
    async with connected(transport, router, **options) as client:
        assert client.protocol_version == revision
        assert len((await client.list_tools()).tools) == 10
        assert (await first_answer(client, "rig_view")).content[0].mime_type == "image/jpeg"

        if mode == "auto":
            async with client.listen(resource_subscriptions=[POSE]) as updates:
                assert (await anext(updates)).uri == POSE
        else:
            with warnings.catch_warnings(action="ignore"):  # Deprecated in favour of `listen`.
                await client.subscribe_resource(POSE)
            assert (await heard.get()).params.uri == POSE
        assert '"x":0.5' in (await client.read_resource(POSE)).contents[0].text

        result = await client.call_tool("rig_speed", {"speed": 10, "ramp": 1})
        assert result.structured_content == {"speed": 10}
        assert (await client.call_tool("rig_speed", {"speed": 11, "ramp": 1})).is_error
        with pytest.raises(mcp.MCPError, match="unknown tool"):
            await client.call_tool("secret_service")

        assert (await client.call_tool("rig_close", {"label": "hand"})).is_error
        assert not (await client.call_tool("rig_close", {"label": "cup"})).is_error
        assert robot.grips == ["cup"]

        call = client.call_tool("rig_go", {"label": "a"}, progress_callback=on_progress)
        moving = asyncio.create_task(call)
        assert await progress.get() == (1, None, '{"progress":0.5}')
        assert not robot.stopped.is_set()
        moving.cancel()
        assert await eventually(robot.stopped.is_set)
