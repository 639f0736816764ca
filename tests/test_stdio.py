"""`peppy` over stdio, as a process that a host starts."""

import json
import os
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

from support.client import envelope
from support.documents import FIXTURES, edited, write
from support.processes import PEPPY, peppy, running
from support.robot import linked


def line(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + "\n"


@pytest.fixture
def server(robot, router):
    """With a goal that runs until it is cancelled, and of which the server says nothing."""
    with running(PEPPY, *linked(router), "--stdio", stdin=subprocess.PIPE) as server:
        print(
            line(1, "tools/call", name="rig_go", arguments={"label": "a"}),
            file=server.stdin,
            flush=True,
        )
        assert robot.moving.wait(20)
        yield server


def test_a_file_of_requests_is_answered_in_full(tmp_path):
    requests = [
        line(1, "tools/call", name="front_camera_info").replace("\n", "\r\n"),
        "\n  \nnot json\n",
        line(2, "ping", padding="x" * 2**24),
        '{"jsonrpc": "2.0", "id": 99, "result": {}}\n',
        line(3, "ping").strip(),
    ]
    (tmp_path / "in").write_text("".join(requests))
    with open(tmp_path / "in") as requests:
        done = peppy("demo", "--stdio", stdin=requests)
    answers = [json.loads(answer) for answer in done.stdout.splitlines()]
    results = {answer["id"]: answer["result"] for answer in answers if "result" in answer}
    assert (results.keys(), results[1]["structuredContent"]["width"]) == ({1, 3}, 640)
    not_json, too_large = (answer["error"] for answer in answers if "error" in answer)
    assert not_json["code"] == -32700 and "16 MiB" in too_large["message"]
    assert done.returncode == 0 and "Serving" in done.stderr


def test_what_a_provider_prints_goes_to_stderr():
    program = """
        import dataclasses, os, peppy_stack
        demo = peppy_stack.demo()
        noisy = {name: lambda _: (print("noise"), os.write(1, b"noise")) for name in demo.providers}
        peppy_stack.run(dataclasses.replace(demo, providers=noisy, stdio=True), print)
    """
    done = peppy("-c", dedent(program), program=sys.executable, input=line(1, "ping"))
    assert json.loads(done.stdout)["id"] == 1 and done.stderr.count("noise") == 4


@pytest.mark.parametrize("ending", ["input", "output", "signal"])
def test_the_goal_is_stopped_however_the_host_leaves(server, robot, ending):
    if ending == "signal":
        server.send_signal(signal.SIGTERM)
    else:
        (server.stdin if ending == "input" else server.stdout).close()
    assert server.wait(20) == 0 and robot.stopped.is_set()
    [log] = server.stderr.read().splitlines()[2:]
    assert "shutting down; the goal has stopped" in log
    if ending != "output":
        assert json.loads(server.stdout.read())["result"]["isError"]


@pytest.mark.parametrize("reads_at_last", [False, True])
def test_a_host_that_does_not_read_can_still_cancel_and_leave(server, robot, reads_at_last):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    print(line(2, "x" * 2**20) * 20, json.dumps(cancel), file=server.stdin, flush=True)
    assert robot.stopped.wait(20)
    if reads_at_last:
        assert "unread answers" in [server.stdout.readline() for _ in range(20)][-1]
        print(line(3, "ping"), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"] == {}
    server.stdin.close()
    assert server.wait(20) == 0
    assert ("are lost" in server.stderr.read()) != reads_at_last


def test_descriptors_that_do_not_block():
    (server_in, to_server), (from_server, server_out) = os.pipe2(os.O_NONBLOCK), os.pipe()
    os.set_blocking(server_out, False)
    with (
        subprocess.Popen([PEPPY, "demo", "--stdio"], stdin=server_in, stdout=server_out),
        open(to_server, "w") as requests,
        open(from_server) as answers,
    ):
        os.close(server_in)
        os.close(server_out)
        for count in (1, 200):  # The second fills the pipe.
            print(line(1, "tools/list") * count, file=requests, flush=True)
            assert all(json.loads(answers.readline())["result"] for _ in range(count))


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_descriptor_that_is_closed(closed):
    assert peppy("-c", f'"$0" demo --stdio {closed}', PEPPY, program="sh", input="").returncode == 0


def test_a_picture_can_be_asked_for_at_once():
    done = peppy("demo", "--stdio", input=line(1, "tools/call", name="front_camera_latest_frame"))
    assert json.loads(done.stdout)["result"]["content"][0]["type"] == "image"


def test_the_end_of_input_ends_a_listener():
    request, _ = envelope("subscriptions/listen", notifications={})
    done = peppy("demo", "--stdio", "--profile", "full", input=json.dumps(request) + "\n")
    _, cancelled, answer = map(json.loads, done.stdout.splitlines())
    assert cancelled["params"]["requestId"] == answer["id"] == request["id"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["bench:v1", "--port", "1"], "opens no port"), (["bench:v1", "a:v1"], "one exposure")],
)
def test_wrong_usage(arguments, words):
    done = peppy("mcp", "run", *arguments, "--mock", "--stdio")
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def test_names_that_clash_are_a_warning_and_keep_only_the_tools_profile_from_serving(tmp_path):
    exposure = write(tmp_path / "a.json5", edited("bench", {"rig.actions.0.tool": "rig_pose"}))
    command = ("mcp", "run", exposure, "--contracts", FIXTURES, "--mock")
    for options in (["--stdio"], ["--port", "0", "--profile", "tools"]):
        done = peppy(*command, *options, input="")
        assert (done.returncode, done.stdout) == (1, "")
        assert (
            "Error: `bench:v1` cannot be served in the `tools` profile: `rig.pose`" in done.stderr
        )
    done = peppy(*command, "--stdio", "--profile", "full", input=line(1, "tools/list"))
    assert done.returncode == 0 and "rig_pose" in done.stdout and "[unportable-name]" in done.stderr
