"""The `peppy` command: output, exit status and clean stops."""

import json
import os
import signal
import socket
import subprocess

import httpx2
import pytest

from support.client import Client
from support.documents import EXAMPLES, FIXTURES, bench, edited, write
from support.processes import free_port, peppy, serving

RUN = ("mcp", "run", "bench:v1", "--contracts", FIXTURES)


@pytest.mark.parametrize("reference", [FIXTURES / "bench.json5", "bench:v1", " bench : v1 "])
def test_catalog_prints_the_catalog(reference):
    done = peppy("mcp", "catalog", reference, "--contracts", EXAMPLES, "--contracts", FIXTURES)
    printed, expected = json.loads(done.stdout), bench().to_json()
    assert printed.pop("contracts")[0]["link_id"] == expected.pop("contracts")[0]["link_id"]
    assert (done.returncode, printed) == (0, expected)


def test_catalog_keeps_accents_and_escapes_controls(tmp_path):
    path = write(tmp_path / "a.json5", edited("bench", {"server.title": "Caméra\x1b\x9b"}))
    done = peppy("mcp", "catalog", path, "--contracts", FIXTURES)
    assert '"title": "Caméra\\u001b\\u009b"' in done.stdout


@pytest.mark.parametrize("command", [["catalog"], ["run", "--mock"]])
def test_a_broken_exposure_gets_the_report_and_status_1(tmp_path, command):
    path = write(tmp_path / "arm.json5", edited("bench", {"rig.actions.0.member": "mov"}))
    line = path.read_text().partition('"mov"')[0].count("\n") + 1
    done = peppy("mcp", *command, "arm.json5", "--contracts", FIXTURES, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines() == [
        "1 exposure does not validate:",
        "  - mcp_exposure `bench:v1` (arm.json5):",
        "    - target `rig` selects action member `mov`, but contract `rig:v1-b` declares no such "
        "action (declared actions: `move`, `grip`, `secret_action`)",
        f"      at arm.json5:{line}:21 [unknown-member]; did you mean `move`?",
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("mcp", "catalog", "absent.json5"), 1, "No such file"),
        (("mcp", "catalog", FIXTURES / "bench.json5"), 1, "--contracts DIR"),
        (("mcp", "catalog", "absent:v1", "--contracts", FIXTURES), 1, "`absent:v1` not found"),
        (("mcp", "catalog", "bench:v1", "--contracts", "absent"), 2, "does not exist"),
        (RUN, 2, "either --mock"),
        ((*RUN, "--mock", "--link", "rig=a"), 2, "either --mock"),
        ((*RUN, "--mock", "--port", 70000), 2, "70000"),
        ((*RUN, "--link", "rig"), 2, "TARGET=INSTANCE"),
        ((*RUN, "--link", "rig=a", "--link", "rig=b"), 2, "linked twice"),
        ((*RUN, "--link", "rigg=a"), 1, "did you mean `rig`?\ntarget `rig` has no link"),
        ((*RUN, "--link", "rig=a"), 1, "no Peppy daemon is running"),
        ((*RUN, "--link", "rig=*", "--listen", "FREE"), 1, "'*' is not a name"),
        ((*RUN, "--mock", "--connect", "FREE"), 1, "cannot reach a Zenoh router at tcp/"),
        ((*RUN, "--link", "rig=a", "--connect", "7448"), 1, "bad Zenoh endpoint"),
        ((*RUN, "--mock", "--namespace", "a/*"), 1, "namespace"),
        ((*RUN, "--mock", "--connect", "FREE", "--listen", "FREE"), 2, "not both"),
        ((*RUN, "bench:v1", "--mock"), 1, "listed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(arguments, status, words):
    done = peppy(*(f"tcp/127.0.0.1:{free_port()}" if a == "FREE" else a for a in arguments))
    assert done.returncode == status and words in done.stderr
    assert ".rs:" not in done.stderr


def test_taken_ports():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, words in [
            (("demo", "--port", port), f"cannot bind 127.0.0.1:{port}"),
            ((*RUN, "--mock", "--listen", f"tcp/127.0.0.1:{port}"), "cannot listen on tcp/"),
        ]:
            done = peppy(*arguments)
            assert (done.returncode, done.stdout) == (1, "") and words in done.stderr


async def test_run_serves_each_exposure_on_one_port(tmp_path):
    second = write(tmp_path / "second.json5", edited("bench", {"manifest.tag": "v2"}))
    with serving(*RUN, second, "--mock") as server:
        assert server.urls == [server.url, server.url.replace("/v1/", "/v2/")]
        for url in server.urls:
            async with Client(url) as client:
                assert "x" in await client.first_snapshot("rig.pose")


def test_the_request_that_the_demo_suggests_works(tmp_path):
    with serving("demo", cwd=tmp_path) as demo:
        request = ""
        while "-d '" not in request:
            request += demo.stdout.readline()
        command = request[request.index("curl") :]
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        answer = subprocess.run(command, shell=True, capture_output=True, env=environment).stdout
    assert json.loads(answer)["result"]["structuredContent"]["width"] == 640


async def test_ctrl_c_ends_streams_and_leaves_nothing_behind(tmp_path, home):
    with serving("demo", cwd=tmp_path, start_new_session=True) as demo:
        port = httpx2.URL(demo.url).port
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(b"POST /camera_and_recording/v1/mcp HTTP/1.1\r\nhost: localhost\r\n")
            stalled.sendall(b"content-length: 9\r\n\r\n")
            async with Client(demo.url) as client, client.listen() as stream:
                os.killpg(demo.pid, signal.SIGINT)
                assert "result" in [message async for message in stream][-1]
            assert (demo.wait(20), demo.stderr.read()) == (0, "")
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
    socket.create_server(("127.0.0.1", port)).close()
    assert [*tmp_path.iterdir(), *home.iterdir()] == []
