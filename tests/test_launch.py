"""`peppy stack launch` and the daemon on one machine, with real processes."""

import json
import os
import shutil
import signal
import socket

import psutil
import pytest

from peppy_schema import read_document
from support.client import Client
from support.documents import EXAMPLES, ROOT, write
from support.hubs import swap
from support.processes import free_port, peppy, serving
from support.stacks import (
    FRAME,
    LAUNCHER,
    SERVER,
    instance,
    is_free,
    probe,
    probes,
    robot,
    started_under,
    until,
    url,
)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def launch(machine, tmp_path):
    """The arguments that launch instances of the probe."""

    def arguments(*instances, **execution):
        hub = probe(tmp_path / "hub", **execution)
        return "stack", "launch", probes(tmp_path / "a.json5", *instances), "--contracts", hub

    return arguments


async def test_the_example_is_launched_listed_served_and_stopped(machine, tmp_path, port):
    peppys_own = write(machine.home / "daemon_state.json5", {"daemon_pid": 2**22 + 1})
    before = peppys_own.read_bytes()
    machine.use(robot(tmp_path / "a copy", port))
    assert url(port) in machine.ok("stack", "launch", LAUNCHER)

    rows = [line.replace("│", " ").split() for line in machine.ok("stack", "list").splitlines()]
    assert rows[-7:-5] == [["Instance", "endpoints"], []]
    assert (rows[-4], rows[-2]) == (
        ["NODE", "INSTANCE", "ENDPOINT"],
        [SERVER, "mcp_server", url(port)],
    )
    status = machine.status()
    pids = {each["pid"] for each in status["instances"]}
    assert len(pids) == 3
    assert {p.pid for p in started_under(machine.events)} == {*pids, status["daemon_pid"]}
    derived = read_document(machine.home / "built_in/mcp_camera_and_recording_v1/peppy.json5")
    assert derived.identity == ("node/v1", SERVER)
    assert f"Serving {url(port)}" in machine.ok("node", "info", SERVER)
    assert machine.own.stat().st_mode & 0o077 == 0

    links = ("--link", "front_camera=front_cam_inst", "--link", "recorder=recorder_inst")
    with serving("mcp", "run", "camera_and_recording:v1", *links, env=machine.env) as beside:
        async with Client(beside.url) as client:
            assert "structuredContent" in await client.call("front_camera.info")

    async with Client(url(port)) as client:
        assert (await client.first_snapshot(FRAME))["width"] == 640
        task_id = await client.start("recorder.record_episode", episode_name="a")
        await client.answer(task_id)
        await client.feedback(task_id)
        stopped = machine.run("stack", "stop")

    assert stopped.returncode == 0
    assert stopped.stderr.splitlines()[0] == "Stopped mcp_server"
    # The recorder could confirm only because it outlived the server.
    assert "has stopped" in machine.ok("node", "info", SERVER)
    assert not started_under(machine.events)
    assert is_free(port) and is_free(machine.router_port)
    assert machine.ok("stack", "list") == machine.ok("stack", "stop") == "No stack is running.\n"
    assert peppys_own.read_bytes() == before


async def test_two_tags_share_a_target_a_process_and_a_port(machine, tmp_path, port):
    hub = robot(tmp_path / "hub", port)
    second = read_document(hub / "exposures/camera_and_recording.json5").value
    second["manifest"]["tag"] = "v2"
    del second["targets"]["recorder"], second["targets"]["front_camera"]["services"]
    write(hub / "exposures/second.json5", second)
    tags = '"camera_and_recording:v2", "camera_and_recording:v1"'
    swap(hub / f"launchers/{LAUNCHER}.json5", '"camera_and_recording:v1"', tags)
    machine.ok("stack", "launch", LAUNCHER, "--contracts", hub)

    server = machine.instances()["mcp_server"]
    assert server["node"] == "mcp_camera_and_recording_v1_camera_and_recording_v2:builtin"
    assert len(server["endpoints"]) == 2
    for endpoint in server["endpoints"]:
        async with Client(endpoint) as client:
            assert (await client.first_snapshot(FRAME))["width"] == 640
            assert bool((await client.request("tools/list"))["tools"]) == ("/v1/" in endpoint)


def test_a_taken_port_fails_the_launch_and_stops_what_it_started(machine, tmp_path, port):
    with socket.create_server(("127.0.0.1", port)):
        error = machine.fails(
            "stack", "launch", LAUNCHER, "--contracts", robot(tmp_path / "a", port)
        )
    assert "instance `mcp_server`" in error and f"cannot bind 127.0.0.1:{port}" in error
    assert f"cannot bind 127.0.0.1:{port}" in machine.ok("node", "info", SERVER)
    assert not started_under(machine.events)


def test_a_refused_launcher_starts_and_writes_nothing(machine, tmp_path, port):
    hub = robot(tmp_path / "hub", port)
    swap(hub / f"launchers/{LAUNCHER}.json5", 'recorder: "', 'microphone: "')
    for command in ("resolve", "launch"):
        error = machine.fails("stack", command, LAUNCHER, "--contracts", hub)
        assert "[unknown-slot]" in error and "[link-missing]" in error
    assert not machine.home.exists()


def test_the_plan_is_printed_as_text_and_as_json(machine):
    command = ("stack", "resolve", LAUNCHER, "--contracts", EXAMPLES)
    assert "front_camera (rgb_camera:v1) -> front_cam_inst" in machine.ok(*command)
    server = json.loads(machine.ok(*command, "--json"))["instances"][-1]
    assert (server["node"], server["endpoints"]) == (SERVER, [url(8900)])


def test_instances_start_in_the_order_of_their_links_and_stop_in_reverse(machine, launch):
    machine.ok(*launch(instance("c", needs=["b"]), instance("a"), instance("b", needs=["a"])))
    config = read_document(machine.own / "instances/c/runtime.json5").value
    [bound] = config["node_instance"]["slot_bindings"]["needs"]
    assert bound == {"core_node": config["bound_core_node"], "instance_id": "b"}
    machine.ok("stack", "stop")
    assert machine.noted() == ["start a", "start b", "start c", "stop c", "stop b", "stop a"]


def test_a_node_is_built_in_a_copy_and_nothing_that_it_wrote_is_lost(machine, launch, tmp_path):
    script = (
        'cat built; echo "$GREETING$SHELLS" | tee -a diary tuned data/log; exec python probe.py'
    )
    arguments = launch(
        instance("a", env_vars={"GREETING": "hello"}),
        build_cmd=["echo compiled > built"],
        run_cmd=["sh", "-c", script],
    )
    source, work = tmp_path / "hub/probe", machine.own / "instances/a/work"
    (tmp_path / "disk").mkdir()
    (source / "data").symlink_to("../../disk")
    (source / "old").touch()
    (source / "tuned").write_text("default\n")
    machine.ok(*arguments)
    assert "compiled\n    hello" in machine.ok("node", "info", "probe:v1")
    assert not (source / "built").exists()

    (source / "old").rename(source / "calibration")
    (work / "calibration").symlink_to(precious := write(tmp_path / "precious", 1))
    machine.env["SHELLS"] = "!"
    assert "replaced" in machine.run(*arguments).stderr
    assert (work / "diary").read_text() == (tmp_path / "disk/log").read_text() == "hello\nhello!\n"
    assert not (work / "old").exists() and precious.read_text() == "1"
    [aside] = work.parent.glob("replaced/*")
    assert sorted(os.listdir(aside)) == ["calibration", "tuned"]
    assert (aside / "tuned").read_text() == "default\nhello\n"
    assert len(list(machine.own.glob("builds/probe/v1/*/node"))) == 1
    assert machine.noted() == ["start a", "stop a", "start a"]


def test_a_failed_build_leaves_the_running_stack_alone(machine, launch):
    machine.ok(*launch(instance("a")))
    before = machine.status()
    build = ["python", "-c", "raise SystemExit('no ${PEPPY_MESSAGING_PORT} here')"]
    error = machine.fails(*launch(instance("b"), build_cmd=build))
    assert "`probe:v1`" in error and f"no {machine.router_port} here" in error
    assert machine.status() == before


def test_a_node_that_fails_to_start_is_named_with_its_log(machine, launch):
    error = machine.fails(*launch(instance("a"), instance("b", "crash", needs=["a"])))
    assert "instance `b` of `probe:v1` exited with status 1" in error
    assert "no camera at /dev/video9 \\x1b[2J" in error
    assert machine.noted() == ["start a", "stop a"]
    assert "no-such-program" in machine.fails(*launch(instance("a"), run_cmd=["no-such-program"]))
    assert not started_under(machine.events)


def test_a_node_that_dies_while_others_start_fails_the_launch(machine, launch):
    with machine.start(*launch(instance("a"), instance("b", "slow", needs=["a"]))) as command:
        until(lambda: "start b" in machine.noted())
        os.kill(machine.instances()["a"]["pid"], signal.SIGKILL)
        until(lambda: machine.states()["a"] == "exited")
        machine.open_gate()
        assert command.wait() == 1
        assert "instance `a` was ended by signal 9" in command.stderr.read()


def test_ctrl_c_cuts_neither_the_clean_up_nor_the_error_of_a_failed_launch(machine, launch):
    stack = instance("a"), instance("b", "lingering", ["a"]), instance("c", "crash", ["b"])
    with machine.start(*launch(*stack)) as command:
        until(lambda: "linger b" in machine.noted())
        command.send_signal(signal.SIGINT)
        assert machine.states()["a"] == "running"
        machine.open_gate()
        assert "no camera" in command.stderr.read()
    assert machine.noted()[-2:] == ["stop b", "stop a"]
    assert not started_under(machine.events)


def test_a_frozen_daemon_is_named_and_one_whose_home_is_deleted_stops(machine, launch):
    machine.ok(*launch(instance("a")))
    os.kill(pid := machine.status()["daemon_pid"], signal.SIGSTOP)
    assert f"kill -KILL {pid}" in machine.fails("stack", "stop")
    shutil.rmtree(machine.home)
    os.kill(pid, signal.SIGCONT)
    until(lambda: not started_under(machine.events))
    assert machine.noted() == ["start a", "stop a"]


def test_a_manifest_that_changed_since_the_refresh_is_refused(machine, tmp_path, port):
    machine.use(hub := robot(tmp_path / "hub", port))
    swap(hub / "nodes/uvc_camera/peppy.json5", "A simulated", "Another")
    assert "peppy repo refresh" in machine.fails("stack", "launch", LAUNCHER)


def test_a_death_is_noticed_and_no_child_outlives_its_instance(machine, launch):
    machine.ok(*launch(instance("a", "children"), instance("b", "children")))
    assert len(started_under(machine.events)) == 7
    os.kill(machine.instances()["a"]["pid"], signal.SIGKILL)
    until(lambda: len(started_under(machine.events)) == 4)
    assert machine.states() == {"a": "exited", "b": "running"}
    assert "was ended by signal 9" in machine.ok("stack", "list")
    machine.ok("stack", "stop")
    assert not started_under(machine.events)


def test_a_node_that_does_not_stop_is_killed(machine, launch):
    machine.ok(*launch(instance("a", "stubborn")))
    machine.ok("stack", "stop")
    assert not started_under(machine.events)


@pytest.mark.parametrize("how", ["Ctrl-C", "kill", "stop"])
def test_an_interrupted_launch_stops_what_it_started(machine, launch, how):
    arguments = launch(instance("a"), instance("b", "slow", needs=["a"]))
    with machine.start(*arguments) as command:
        until(lambda: "start b" in machine.noted())
        if how == "stop":
            assert "another launch is in progress" in machine.fails(*arguments)
            machine.ok("stack", "stop")
        else:
            command.send_signal(signal.SIGINT if how == "Ctrl-C" else signal.SIGKILL)
        assert command.wait() != 0
        assert "Traceback" not in command.stderr.read()
    until(lambda: not started_under(machine.events))
    assert machine.noted() == ["start a", "start b", "stop a"]


@pytest.mark.parametrize("then", ["stop", "launch", "stop with a damaged record"])
async def test_a_killed_daemon_is_cleaned_up_after(machine, tmp_path, port, then):
    arguments = ("stack", "launch", LAUNCHER, "--contracts", robot(tmp_path / "hub", port))
    machine.ok(*arguments)
    orphans = set(started_under(machine.events))
    os.kill(machine.status()["daemon_pid"], signal.SIGKILL)
    until(lambda: "No daemon answers" in machine.ok("stack", "list"))
    assert set(machine.states().values()) == {"unknown"}

    if then == "launch":
        machine.ok(*arguments)
        assert not orphans & set(started_under(machine.events))
        async with Client(url(port)) as client:
            assert (await client.first_snapshot(FRAME))["width"] == 640
    elif "damaged" in then:
        (machine.own / "stack.json").write_text("{")
    machine.ok("stack", "stop")
    assert not started_under(machine.events) and is_free(port)


def test_a_recorded_pid_that_is_now_another_process_is_spared(machine, launch, tmp_path):
    machine.ok(*launch(instance("a")))
    for process in started_under(machine.events):
        process.kill()
    with serving("demo", start_new_session=True) as bystander:
        record = json.loads((machine.own / "stack.json").read_text())
        record["daemon_pid"] = record["here"]["instances"][0]["pid"] = bystander.pid
        write(machine.own / "stack.json", record)
        machine.ok("stack", "stop")
        assert bystander.poll() is None


def test_a_daemon_started_by_hand_outlives_its_stack_and_stops_it_at_the_end(machine, launch):
    with machine.daemon() as daemon:
        assert "already runs" in machine.fails("service", "serve")
        machine.ok(*launch(instance("a")))
        machine.ok("stack", "stop")
        assert machine.status()["daemon_pid"] == daemon.pid
        machine.ok(*launch(instance("b")))
        daemon.terminate()
        assert daemon.wait() == 0
    assert machine.noted() == ["start a", "stop a", "start b", "stop b"]


def test_a_taken_router_port_is_explained(machine, launch):
    with socket.create_server(("127.0.0.1", machine.router_port)):
        error = machine.fails(*launch(instance("a")))
    assert "PEPPY_MESSAGING_PORT" in error and "peppy mcp run --link" in error
    assert not started_under(machine.events)


async def test_an_upgrade_neither_strands_a_stack_nor_mixes_versions(machine, tmp_path, port):
    installed = tmp_path / "site/peppy_stack"
    shutil.copytree(ROOT / "packages/peppy-stack/src/peppy_stack", installed)
    machine.env["PYTHONPATH"] = str(installed.parent)
    arguments = ("stack", "launch", LAUNCHER, "--contracts", robot(tmp_path / "hub", port))
    machine.ok(*arguments)
    before = machine.status()

    swap(installed / "_errors.py", "The one error", "The only error")
    assert "installation of peppy has changed" in machine.fails(*arguments)
    assert machine.status() == before
    shutil.rmtree(installed)
    async with Client(url(port)) as client:
        assert (await client.first_snapshot(FRAME))["width"] == 640
    machine.ok("stack", "stop")
    assert not started_under(machine.events)


def test_the_server_refuses_to_run_by_hand_or_on_changed_documents(machine, tmp_path, port):
    assert "PEPPY_MCP_SERVE_SPEC" in machine.fails("mcp", "serve")
    machine.ok("stack", "launch", LAUNCHER, "--contracts", robot(tmp_path / "hub", port))
    environment = psutil.Process(machine.instances()["mcp_server"]["pid"]).environ()
    machine.ok("stack", "stop")
    swap(machine.home / environment["PEPPY_MCP_SERVE_SPEC"], "max: 64", "max: 99")
    done = peppy("mcp", "serve", env=environment)
    assert done.returncode == 1 and "is pinned to" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_the_daemon_folder_of_another_user_is_refused(machine, launch):
    machine.own.mkdir(parents=True)
    os.chown(machine.own, 65534, 65534)
    assert "belongs to another user" in machine.fails(*launch(instance("a")))
