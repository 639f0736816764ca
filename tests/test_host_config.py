"""`peppy mcp config`."""

import json
import shlex
import shutil
import tomllib

import mcp
import pytest
from click.testing import CliRunner

from peppy_cli import main
from support.client import first_answer
from support.documents import EXAMPLES, FIXTURES, edited, write
from support.processes import serving

NAME = "camera_and_recording"
URL = f"http://127.0.0.1:8900/{NAME}/v1/mcp?profile=tools"
EXAMPLE = (f"{NAME}:v1", "--contracts", EXAMPLES)


def run(*arguments):
    return CliRunner().invoke(main, ["mcp", "config", *map(str, arguments)], catch_exceptions=False)


def printed(host, *arguments):
    done = run(host, *arguments)
    assert done.exit_code == 0 and done.stderr.startswith("Add this to ")
    return (tomllib if host == "codex" else json).loads(done.stdout)


def server_of(config):
    [servers] = config.values()
    [server] = servers.values()
    return server


@pytest.mark.parametrize(
    ("host", "section", "server"),
    [
        ("claude-code", "mcpServers", {"type": "http", "url": URL}),
        ("cursor", "mcpServers", {"url": URL}),
        ("vscode", "servers", {"type": "http", "url": URL}),
        ("codex", "mcp_servers", {"url": URL, "tool_timeout_sec": 86400}),
        ("gemini-cli", "mcpServers", {"type": "http", "url": URL, "timeout": 86400000}),
    ],
)
def test_a_served_endpoint_is_named_in_any_of_three_ways(host, section, server):
    name = NAME.replace("_", "-") if host == "gemini-cli" else NAME
    for arguments in ([], EXAMPLE, [URL.replace("tools", "full")]):
        assert printed(host, *arguments) == {section: {name: server}}


@pytest.mark.parametrize("host", ["claude-code", "cursor", "vscode", "codex", "gemini-cli"])
def test_a_token_is_named_and_never_printed(host, monkeypatch):
    monkeypatch.setenv("PEPPY_MCP_TOKEN", "s3cret")
    text = json.dumps(printed(host, "--bearer"))
    assert "PEPPY_MCP_TOKEN" in text and "s3cret" not in text


def test_the_port_and_the_rest_of_a_url_are_kept():
    assert server_of(printed("cursor", "--port", 9))["url"] == URL.replace("8900", "9")
    url = "https://proxy.test/robots/arm/v2/mcp/?key=a%20b"
    assert printed("cursor", url) == {"mcpServers": {"arm": {"url": f"{url}&profile=tools"}}}


@pytest.mark.parametrize("host", ["claude-desktop", "codex"])
async def test_the_printed_command_serves_from_any_folder(host, tmp_path, monkeypatch, home):
    folder = shutil.copytree(EXAMPLES, tmp_path / 'a "b" \\ é 🤖')
    monkeypatch.chdir(folder)
    arguments = [f"exposures/{NAME}.json5", "--contracts", ".", "--mock"] if host == "codex" else []
    server = server_of(printed(host, *arguments))
    assert server["env"] == {"PEPPY_HOME": str(home)}
    async with mcp.Client(mcp.StdioServerParameters(**server, cwd="/")) as client:
        assert (await first_answer(client, "front_camera_latest_frame")).content[0].type == "image"


def test_links_are_passed_on():
    options = ["--link=front_camera=a@b", "--link=recorder=c", "--connect=tcp/127.0.0.1:1"]
    server = server_of(printed("vscode", *EXAMPLE, *options))
    assert (server["type"], server["args"][-4:]) == ("stdio", [*options, "--stdio"])


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["emacs"], 2, "claude-code"),
        (["cursor", "--mock"], 2, "need an EXPOSURE"),
        (["cursor", URL, "--port", 1], 2, "--port"),
        (["cursor", *EXAMPLE, "--namespace", "a"], 2, "either --mock"),
        (["cursor", "http://127.0.0.1:8900/mcp"], 1, "/NAME/TAG/mcp"),
        (["cursor", "http://[/a/v1/mcp"], 1, "not a URL"),
        (["cursor", "absent:v1", "--contracts", EXAMPLES], 1, "exposure-unresolved"),
        (["cursor", *EXAMPLE, "--link", "recorder=a"], 1, "`front_camera` has no link"),
        (["claude-desktop", URL], 1, "starts its servers itself"),
        (["claude-desktop", "--port", 9000], 1, "starts its servers itself"),
    ],
)
def test_what_could_not_work_is_refused(arguments, status, words):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (status, "") and words in done.stderr


@pytest.mark.parametrize("options", [[], ["--mock"]])
def test_an_exposure_that_the_tools_profile_refuses(tmp_path, options):
    exposure = write(tmp_path / "a.json5", edited("bench", {"rig.actions.0.tool": "rig_pose"}))
    done = run("cursor", exposure, "--contracts", FIXTURES, *options)
    assert (done.exit_code, done.stdout) == (1, "") and "Error: `bench:v1` cannot" in done.stderr


def test_the_demo_prints_the_line_for_one_host():
    with serving("demo") as demo:
        line = next(line for line in demo.stdout if "claude" in line)
    url = f"{demo.url}?profile=tools"
    assert shlex.split(line) == ["claude", "mcp", "add", "--transport", "http", NAME, url]
