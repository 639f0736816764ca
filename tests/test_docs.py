"""The examples in the documentation run."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack

import mcp
import pytest
from PIL import Image

from support.client import Client
from support.documents import ROOT, write
from support.processes import PEPPY, free_port, running, serving
from support.stacks import robot
from support.terminal import on_a_terminal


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


@pytest.mark.parametrize("page", ["clients.md", "terminal.md"])
def test_the_client(page):
    with serving("demo") as demo:
        code = re.sub(r'"http://.*"', repr(demo.url), example(page))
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


def blocks(text, port):
    """The language and the text of each, with a free port in place of the standard one."""
    return re.findall(r"```(sh|text)\n(.*?)```", text.replace("8900", str(port)), re.DOTALL)


@pytest.fixture
def user(machine):
    """The environment of someone with `peppy` on their PATH, and none of the public hubs."""
    machine.ok("repo", "init", "--empty")
    return machine.env | {
        "PATH": f"{PEPPY.parent}:{os.defpath}",
        "no_proxy": "127.0.0.1",
        "NO_COLOR": "1",
    }


def follow(commands, folder, user, port):
    """Run each line. One that serves runs on, as in a second terminal, until the next does."""
    variables = ""
    with ExitStack() as server:
        for line in commands.replace("\\\n", "").splitlines():
            line = line.partition(" #")[0].strip().replace("uv run peppy ", "peppy ")
            if re.match(r"peppy (demo|mcp run|stack launch)", line):
                server.close()
            if re.match(r"\w+=\S*$", line):
                variables += f"{line}\n"
            elif re.match(r"peppy (demo|mcp run)", line):
                command = f"exec {line.removesuffix('&')} --port {port}"
                process = running("bash", "-c", command, cwd=folder, env=user)
                assert "Serving" in server.enter_context(process).stdout.readline(), line
            # These two are this run itself, and what test_install.py does.
            elif line not in ("uv run pytest", "uv tool install ."):
                options = {"cwd": folder, "env": user, "capture_output": True, "text": True}
                done = subprocess.run(["bash", "-ec", variables + line], timeout=60, **options)
                assert done.returncode == 0, f"{line}\n{done.stderr}"


def picture(path):
    """Its ball moves, and its colour bars do not."""
    with Image.open(path) as image:
        return image.format, image.size, image.crop((0, 0, 640, 48)).tobytes()


def test_the_first_screen_of_the_readme(tmp_path, user, machine):
    robot(tmp_path / "clone/examples", port := free_port())
    screen = (ROOT / "README.md").read_text().partition("\n## ")[0]
    commands = "".join(text for language, text in blocks(screen, port) if language == "sh")
    assert "peppy demo" in commands and "peppy stack launch" in commands
    follow(commands, tmp_path / "clone", user, port)
    assert machine.status()["launcher"] is None
    assert '<img src="docs/demo.jpg"' in screen
    assert picture(tmp_path / "clone/demo.jpg") == picture(ROOT / "docs/demo.jpg")


def test_the_readme_lists_every_page():
    listed = re.findall(
        r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_terminal_commands(tmp_path, user):
    _, commands = blocks((ROOT / "docs/terminal.md").read_text(), port := free_port())[1]
    follow(f"peppy demo\n{commands}", tmp_path, user, port)
    assert picture(tmp_path / "frame.jpg") == picture(ROOT / "docs/demo.jpg")


async def call_as_a_host(configuration):
    async def confirm(context, form):
        return mcp.types.ElicitResult(action="accept", content={"confirm": True})

    url = json.loads(configuration.read_text())["mcpServers"]["lab"]["url"]
    async with mcp.Client(url, elicitation_callback=confirm) as host:
        names = {tool.name for tool in (await host.list_tools()).tools}
        assert names == {"heater_state", "heater_set_power", "heater_heat"}
        assert (await host.call_tool("heater_state")).structured_content["celsius"] > 20
        heated = await host.call_tool("heater_heat", {"celsius": 50})
        assert heated.structured_content == {"celsius": 50}


async def test_the_tutorial(tmp_path, user, machine):
    """In one shell on a terminal. Only a command whose error the page shows may fail."""
    *steps, (_, stop) = blocks((ROOT / "docs/tutorial.md").read_text(), free_port())
    script = "".join(text for language, text in steps if language == "sh")
    script = f"trap 'echo \"failed: $BASH_COMMAND\"' ERR\n{script}"
    with on_a_terminal("-c", script, program="bash", cwd=tmp_path, **user) as shell:
        shell.until("[y/N]")
        shell.type("y\n")
        shown = shell.rest()
    [failed] = re.findall("failed: (.*)", shown)
    assert failed.endswith("""'{"percent": 100}'""")
    assert all(text in shown for language, text in steps if language == "text"), shown
    await call_as_a_host(tmp_path / "lab/.mcp.json")
    assert machine.ok(*stop.split()[1:]) == "The stack is stopped.\n"
