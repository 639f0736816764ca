"""The main job: real MCP clients, the `peppy` process, real sockets and real Zenoh."""

import asyncio
import base64
import io
import json

import fastmcp
import mcp
import pytest
from fastmcp.client.elicitation import ElicitResult
from fastmcp_tasks import call_tool_task
from PIL import Image, ImageStat

from support.client import eventually
from support.documents import CORPUS, needs_shared
from support.processes import serving

FRAME = "peppy://resource/front_camera.latest_frame"
RECORD = "recorder.record_episode"
HUB_EXPOSURE = CORPUS / "mcp-hub/indexed/recording/camera_and_recording.json5"
HUB = ("mcp", "run", HUB_EXPOSURE, "--contracts", CORPUS / "contracts-hub", "--mock")


@pytest.fixture(params=["demo", pytest.param("hub", marks=needs_shared)])
def server(request):
    """Our example, and the Peppy authors' exposure of the same name over mock providers."""
    hub = request.param == "hub"
    with serving(*(HUB if hub else ["demo"])) as server:
        server.goal = {"task" if hub else "episode_name": "pick up the cup"}
        server.frames = ("frames_recorded", "20") if hub else ("frames", 45)
        server.applied = "current_value" if hub else "applied"
        yield server


async def next_pictures(client, count):
    pictures = []
    async with client.listen(resource_subscriptions=[FRAME]) as updates:
        async for update in updates:
            assert update.uri == FRAME
            snapshot = json.loads((await client.read_resource(FRAME)).contents[0].text)
            picture = Image.open(io.BytesIO(base64.b64decode(snapshot["frame"])))
            assert (picture.format, picture.size) == ("JPEG", (640, 480))
            pictures.append(picture.convert("L"))
            if len(pictures) == count:
                return pictures
    raise AssertionError("the stream ended")


async def test_the_official_client_looks_listens_and_calls(server):
    async with mcp.Client(server.url, cache=None) as client:
        assert [str(r.uri) for r in (await client.list_resources()).resources] == [FRAME]
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["front_camera.info", "front_camera.set_brightness", RECORD]

        first, second = await next_pictures(client, 2)
        assert first.tobytes() != second.tobytes()

        assert (await client.call_tool("front_camera.info")).structured_content["width"] == 640
        result = await client.call_tool("front_camera.set_brightness", {"value": -12})
        assert result.structured_content[server.applied] == -12
        assert (await client.call_tool("front_camera.set_brightness", {"value": 65})).is_error
        with pytest.raises(mcp.MCPError, match="unknown tool"):
            await client.call_tool("finish_session")
        with pytest.raises(mcp.MCPError, match="tasks extension"):
            await client.call_tool(RECORD, server.goal)


@pytest.mark.parametrize("server", ["demo"], indirect=True)
async def test_the_simulated_picture_responds_to_brightness(server):
    levels = []
    async with mcp.Client(server.url, cache=None) as client:
        for value in (-64, 64):
            await client.call_tool("front_camera.set_brightness", {"value": value})
            levels.append(ImageStat.Stat((await next_pictures(client, 2))[1]).mean[0])
    assert levels[1] - levels[0] > 100


async def test_the_tasks_client_confirms_and_completes(server):
    questions = []

    async def confirm(message, *_):
        questions.append(message)
        return {"confirm": True}

    async with fastmcp.Client(server.url, elicitation_handler=confirm) as client:
        result = await client.call_tool(RECORD, server.goal)
    assert server.frames in result.structured_content.items()
    assert len(questions) == 1 and RECORD in questions[0] and "pick up the cup" in questions[0]


async def test_the_tasks_client_follows_and_cancels(server):
    async def confirm(*_):
        return {"confirm": True}

    async with fastmcp.Client(server.url, elicitation_handler=confirm) as client:
        task = await call_tool_task(client, RECORD, server.goal, raise_on_error=False)
        assert (await task.status()).status == "input_required"
        result = asyncio.create_task(task.result())

        async def has_feedback():
            return '{"frame' in ((await task.status()).status_message or "")

        await eventually(has_feedback)
        await task.cancel()
        assert (await result).is_error
        final = await task.status()
    assert final.status == "cancelled"
    key, whole = server.frames
    assert 0 < int(json.loads(final.status_message.partition(": ")[2])[key]) < int(whole)


@pytest.mark.parametrize("server", ["demo"], indirect=True)
async def test_the_tasks_client_declines(server):
    async def decline(*_):
        return ElicitResult(action="decline")

    async with fastmcp.Client(server.url, elicitation_handler=decline) as client:
        task = await call_tool_task(client, RECORD, server.goal, raise_on_error=False)
        await task.result()
        assert "no goal was sent" in (await task.status()).status_message
