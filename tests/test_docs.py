"""The examples in the documentation run."""

import os
import re
import subprocess
import sys

import pytest

from support.client import Client
from support.documents import ROOT, write
from support.processes import free_port, running, serving


def example(page):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return code


def output(code, **options):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("access.md", "/v1/mcp"),
        ("checking.md", "'name': 'camera_and_recording'"),
        ("launchers.md", ":builtin"),
        ("reviewing.md", "widens widens-confirmation"),
        ("serving.md", "/v1/mcp"),
        ("writing.md", 'resource: "rgb_camera.video_stream"'),
    ],
)
def test_the_python_api(page, words):
    assert words in output(example(page))


def test_the_client():
    with serving("demo") as demo:
        code = re.sub(r'"http://.*"', repr(demo.url), example("clients.md"))
        assert output(code, input="y\n").endswith("{'frames': 45}\n")


async def test_the_provider_started_before_its_router(tmp_path):
    port = free_port()  # In place of the standard one, where a real stack might be.
    config = {
        "messaging_host": "127.0.0.1",
        "messaging_port": port,
        "node_name": "my_robot",
        "node_tag": "v1",
        "bound_core_node": "standalone-core",
        "node_instance": {"instance_id": "my_robot"},
    }
    environment = os.environ | {"PEPPY_RUNTIME_CONFIG": str(write(tmp_path / "a.json5", config))}
    page = (ROOT / "docs/providers.md").read_text().replace("\\\n", "").replace("7448", str(port))
    command = re.search(r"uv run peppy (.*)", page)[1].split()

    with running(sys.executable, "-c", example("providers.md"), cwd=ROOT, env=environment) as node:
        assert "waiting for it" in node.stderr.readline()
        with serving(*command, cwd=ROOT) as server:
            async with Client(server.url) as client:
                assert (await client.first_snapshot("front_camera.latest_frame"))["width"] == 64
                task_id = await client.start("recorder.record_episode", episode_name="a")
                await client.answer(task_id)
                result = (await client.ending(task_id))["result"]
                assert result["structuredContent"] == {"frames": 10}
