"""`peppy mcp list`, `read`, `watch` and `call`, in front of a real server and provider."""

import io
import json
import os
import signal
import subprocess

import pytest
from PIL import Image

from peppy_wire import Network, Router
from support.processes import PEPPY, free_port, peppy, running, serving
from support.robot import linked, rig_provider
from support.terminal import on_a_terminal, screen

LABEL = '{"label": "a"}'
TRACED = {"PYTHONPROFILEIMPORTTIME": "1"}


@pytest.fixture(scope="module")
def served():
    with (
        Router() as router,
        rig_provider(Network((router.endpoint,))) as robot,
        serving(*linked(router), env={"PATH": os.defpath}) as server,
    ):
        yield server.url, robot


@pytest.fixture
def url(served):
    return served[0]


@pytest.fixture
def robot(served):
    for each in (served[1].grips, served[1].moving, served[1].stopped):
        each.clear()
    return served[1]


def printed(*arguments, **options):
    done = peppy("mcp", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_list(url):
    listed = printed("list", url)
    assert [len(listed[kind]) for kind in ("resources", "tools")] == [5, 5]
    shown = screen("mcp", "list", url, NO_COLOR="1")
    assert "Resources:\n  rig.view\n    A picture.\n" in shown
    assert '  rig.speed\n    Set the speed.\n    {"speed": integer -10..10, "ramp": number' in shown
    assert "rig.close (safety-sensitive)" in shown and "rig.status (read-only)" in shown
    assert "\x1b" not in shown and "\x1b[1mrig.view" in screen("mcp", "list", url)


def test_a_call_loads_nothing_of_the_server(url):
    done = peppy("mcp", "call", url, "rig.speed", '{"speed": 3, "ramp": 0}', env=TRACED)
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "peppy_mcp_server.client" in loaded
    assert not loaded & {"zenoh", "PIL", "uvicorn", "starlette", "peppy_schema"}


def test_read(url):
    assert printed("read", url, "rig.pose")["x"] == 0.5
    assert json.loads(screen("mcp", "read", url, "peppy://resource/rig.pose", "--json"))["x"] == 0.5
    shown = screen("mcp", "read", url, "rig.view", NO_COLOR="1")
    assert "pixels: a JPEG of" in shown and "w: 64\n" in shown


@pytest.mark.parametrize(("command", "name"), [("read", "rig.view"), ("call", "rig_view")])
def test_a_picture_is_saved(url, tmp_path, command, name):
    (tmp_path / "link.jpg").symlink_to("a.jpg")
    rest = printed(command, f"{url}?profile=tools", name, "-o", "link.jpg", cwd=tmp_path)
    assert rest == {"serial": "1", "format": "mjpeg", "w": 64, "h": 48}
    assert Image.open(io.BytesIO((tmp_path / "a.jpg").read_bytes())).size == (64, 48)
    assert sorted(os.listdir(tmp_path)) == ["a.jpg", "link.jpg"]


def test_an_answer_with_no_picture_leaves_the_file_and_is_still_printed(url, tmp_path):
    (file := tmp_path / "a.jpg").write_text("old")
    done = peppy("mcp", "call", url, "rig.speed", '{"speed": 3, "ramp": 0}', "-o", file)
    assert (done.returncode, done.stdout, file.read_text()) == (1, '{"speed": 3}\n', "old")


def test_a_full_disk_is_told(url):
    script = f"{PEPPY} mcp read {url} rig.pose > /dev/full"
    done = subprocess.run(script, shell=True, capture_output=True, text=True)
    assert done.stderr.startswith("Error: cannot write the output: No space left on device\n")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


def test_watch(url):
    done = peppy("mcp", "watch", url, "rig.pose", "--count", 2)
    assert [json.loads(line)["x"] for line in done.stdout.splitlines()] == [0.5, 0.5]
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "end", [lambda p: p.send_signal(signal.SIGINT), lambda p: p.stdout.close()]
)
def test_watching_a_silent_topic_says_so_and_ends_cleanly(url, end):
    with running(PEPPY, "mcp", "watch", url, "rig.note") as process:
        assert "Waiting: peppy://resource/rig.note is unavailable" in process.stderr.readline()
        end(process)
        assert (process.wait(20), process.stderr.read()) == (0, "")


def test_call_takes_its_arguments_from_standard_input(url):
    assert printed("call", url, "rig.speed", "-", input='\ufeff{"speed": 3,\r\n"ramp": 0}') == {
        "speed": 3
    }


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("read", "URL", "rig.pos"), 1, "no resource `rig.pos`; did you mean `rig.pose`?"),
        (("call", "URL", "rig.pose"), 1, "is a resource: read it"),
        (("call", "URL", "rig.speed", '{"speed": 11, "ramp": 0}'), 1, "invalid arguments"),
        (("call", "URL", "rig.speed", '{"speed": 1, "ramp": NaN}'), 1, "cannot be written as JSON"),
        (("call", "URL", "rig.speed", '{"speed": 1, "speed": 9}'), 2, "given twice"),
        (("call", "URL", "rig.speed", "[1]"), 2, "no object"),
        (("call", "URL", "rig.go", LABEL, "-o", "absent/a.jpg"), 2, "not in a folder"),
        (("read", "URL", "rig.view", "-o", "-"), 2, "name a file"),
        (("list", "URL/more"), 1, "HTTP 404: no endpoint here"),
        (("list", "127.0.0.1"), 2, "is not a URL"),
        (("list", "FREE"), 1, "no server listens at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(url, robot, arguments, status, words):
    free = f"http://127.0.0.1:{free_port()}/"
    done = peppy("mcp", *(each.replace("URL", url).replace("FREE", free) for each in arguments))
    assert (done.returncode, done.stdout) == (status, "") and words in done.stderr
    assert not robot.moving.is_set()


def test_a_piped_yes_confirms_nothing_and_the_flag_does(url, robot):
    done = peppy("mcp", "call", url, "rig.close", LABEL, input="y\n")
    assert (done.returncode, robot.grips) == (1, [])
    assert "give --yes" in done.stderr and "no goal was sent" in done.stderr
    assert printed("call", url, "rig.close", LABEL, "--yes") == {} and robot.grips == ["a"]


@pytest.mark.parametrize(
    ("keys", "status"), [("y\n", 0), ("\n", 1), ("\x04", 1), ("y\x03", -signal.SIGINT)]
)
def test_a_terminal_is_asked(url, robot, keys, status):
    with on_a_terminal("mcp", "call", url, "rig.close", LABEL) as terminal:
        terminal.until("[y/N]")
        terminal.type(keys)
        shown = terminal.rest()
    assert 'Arguments: {"label":"a"}' in shown and ("no goal was sent" in shown) == bool(status)
    assert (terminal.process.returncode, robot.grips) == (status, [] if status else ["a"])


@pytest.mark.parametrize(("before", "after"), [("y\n", "n\n"), ("y", "\n")])
def test_what_was_typed_before_the_question_confirms_nothing(url, robot, before, after):
    with on_a_terminal("mcp", "call", url, "rig.close", LABEL) as terminal:
        terminal.type(before)
        terminal.until("[y/N]")
        terminal.type(after)
        assert "no goal was sent" in terminal.rest() and robot.grips == []


@pytest.mark.parametrize(("keys", "status"), [("\x03\x03", -signal.SIGINT), ("\x1a", 1)])
def test_ctrl_c_or_ctrl_z_cancels_the_goal(url, robot, keys, status):
    with on_a_terminal("mcp", "call", url, "rig.go", LABEL) as terminal:
        terminal.until('\r\x1b[K{"progress":0.5}')
        terminal.type(keys)
        assert "`rig.go` cancelled: the goal has stopped" in terminal.rest()
    assert terminal.process.returncode == status and robot.stopped.is_set()


def test_a_closed_terminal_cancels_the_goal(url, robot):
    with on_a_terminal("mcp", "call", url, "rig.go", LABEL) as terminal:
        terminal.until("progress")
        terminal.hang_up()
        assert terminal.process.wait(20) and robot.stopped.is_set()


@pytest.mark.parametrize(
    "end",
    [subprocess.Popen.terminate, lambda p: p.stdout.close(), lambda p: p.stderr.close()],
    ids=["SIGTERM", "stdout", "stderr"],
)
def test_a_signal_or_a_closed_pipe_cancels_the_goal(url, robot, end):
    with running(PEPPY, "mcp", "call", url, "rig.go", LABEL) as process:
        assert process.stderr.readline() == '{"progress":0.5}\n'
        end(process)
        assert process.wait(20) and robot.stopped.is_set()


def test_a_server_that_stops_says_how_the_goal_ended(router, network):
    with (
        rig_provider(network),
        serving(*linked(router)) as server,
        running(PEPPY, "mcp", "call", server.url, "rig.go", LABEL) as process,
    ):
        assert "progress" in process.stderr.readline()
        server.terminate()
        assert "the server is shutting down; the goal has stopped" in process.stderr.read()
        assert process.wait(20) == 1


def test_the_token(tmp_path):
    (file := tmp_path / "token").write_text("s3cret\n")
    with serving("demo", "--token-file", file) as demo:
        assert printed("list", demo.url, "--token-file", file)["tools"]
        assert printed("list", demo.url, env=os.environ | {"PEPPY_MCP_TOKEN": "s3cret"})["tools"]
        assert "give --token-file" in peppy("mcp", "list", demo.url).stderr
        wrong = peppy("mcp", "list", demo.url, env=os.environ | {"PEPPY_MCP_TOKEN": "wr0ng"})
        assert "refuses this token" in wrong.stderr and "wr0ng" not in wrong.stderr


def test_a_shell_completes_names(url):
    words = {"COMP_WORDS": f"peppy mcp call {url.replace(':', ' : ')} rig.s", "COMP_CWORD": "8"}
    done = peppy(env=os.environ | words | {"_PEPPY_COMPLETE": "bash_complete"})
    assert done.stdout.split() == ["plain,rig.speed", "plain,rig.status"]
