"""`peppy` over stdio, as a process that a host starts."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from textwrap import dedent

import pytest

from support.client import envelope
from support.documents import FIXTURES, edited, write
from support.processes import PEPPY, peppy, running


def line(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + "\n"


@contextmanager
def with_a_running_goal():
    command = (PEPPY, "mcp", "run", "bench:v1", "--contracts", FIXTURES, "--mock", "--stdio")
    with running(*command, stdin=subprocess.PIPE) as server:
        go = {"name": "rig_go", "arguments": {"label": "a"}, "_meta": {"progressToken": 1}}
        server.stdin.write(line(1, "tools/call", **go))
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["method"] == "notifications/progress"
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
def test_the_goal_is_stopped_however_the_host_leaves(ending):
    with with_a_running_goal() as server:
        if ending == "signal":
            server.send_signal(signal.SIGTERM)
        else:
            (server.stdin if ending == "input" else server.stdout).close()
        assert server.wait(20) == 0
        [log] = server.stderr.read().splitlines()[2:]
        assert "shutting down; the goal has stopped" in log
        if ending != "output":
            assert json.loads(server.stdout.readlines()[-1])["result"]["isError"]


def test_a_host_that_never_reads_does_not_hold_up_the_exit():
    with with_a_running_goal() as server:
        server.stdin.write(line(2, "tools/list") * 500)
        server.stdin.close()
        assert server.wait(20) == 0
        assert "the goal has stopped" in server.stderr.read()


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
            "Error: `bench:v1` cannot be served in the `tools` profile: `rig_pose`" in done.stderr
        )
    done = peppy(*command, "--stdio", "--profile", "full", input=line(1, "tools/list"))
    assert done.returncode == 0 and "rig_pose" in done.stdout and "[unportable-name]" in done.stderr
