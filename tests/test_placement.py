"""Two daemons with separate homes, which meet over mutual TLS on loopback."""

import json
import os
import signal
import stat

import pytest

from peppy_validate import Checkout
from peppy_wire import Network, WireError
from peppy_wire._session import open_session
from support.client import Client
from support.documents import write
from support.hubs import commit, swap
from support.processes import free_port
from support.stacks import (
    FRAME,
    LAUNCHER,
    instance,
    probe,
    probes,
    robot,
    started_under,
    until,
    url,
)

PLACE = ("--place", "far@robot")


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def federate(tmp_path):
    def run(machine, *options, file="lab.pem"):
        new = () if (tmp_path / file).exists() else ("--new",)
        machine.ok(
            "service", "federate", tmp_path / file, *new, "--name", machine.home.name, *options
        )
        return machine

    return run


@pytest.fixture
def desk(machines, federate, address):
    return federate(machines("desk"), "--peer", f"robot@{address}")


@pytest.fixture
def far(machines, federate, address):
    return federate(machines("robot"), "--listen", address)


@pytest.fixture
def launch(desk, tmp_path):
    """The arguments that launch instances of the probe, from git."""
    commit(hub := probe(tmp_path / "hub", build_cmd=['echo build probe >> "$EVENTS"']))
    desk.use(hub.as_uri())

    def arguments(*instances):
        instances = instances or [instance("a", core_node="far")]
        launcher = probes(tmp_path / "a.json5", *instances, core_nodes=["far"])
        return "stack", "launch", launcher, *PLACE

    return arguments


def placed(folder, port, instance_id):
    launcher = robot(folder, port) / f"launchers/{LAUNCHER}.json5"
    swap(launcher, "deployments:", 'core_nodes: ["far"], deployments:')
    swap(
        launcher, f'instance_id: "{instance_id}"', f'core_node: "far", instance_id: "{instance_id}"'
    )
    return folder


@pytest.mark.parametrize("instance_id", ["front_cam_inst", "mcp_server"])
async def test_a_camera_and_its_endpoint_on_two_machines(desk, far, tmp_path, instance_id):
    commit(hub := placed(tmp_path / "hub", port := free_port(), instance_id))
    desk.use(hub.as_uri())
    swap(hub / "nodes/uvc_camera/peppy.json5", '"python", "-m"', '"false", "-m"')
    commit(hub)  # The branch moves on, and the launch stays at the commit that was cached.

    with far.daemon() as daemon:
        desk.ok("stack", "launch", LAUNCHER, *PLACE)
        async with Client(url(port)) as client:
            assert (await client.first_snapshot(FRAME))["width"] == 640
            assert "structuredContent" in await client.call("front_camera.info")
        assert far.states() == {instance_id: "running"}
        assert desk.instances()[instance_id] == far.instances()[instance_id]
        assert not (far.home / "mcp_exposure").exists()  # It has no caches.
        assert "Stopped mcp_server" in desk.run("stack", "stop").stderr.splitlines()[0]
        assert [process.pid for process in started_under(desk.events)] == [daemon.pid]


def test_a_filesystem_repository_backs_only_this_machine(desk, tmp_path):
    desk.use(placed(tmp_path / "hub", free_port(), "mcp_server"))
    error = desk.fails("stack", "launch", LAUNCHER, *PLACE)
    assert "filesystem repository" in error and "`camera_and_recording:v1`" in error
    assert "--local" in desk.fails("stack", "launch", LAUNCHER)
    for here in (["--local"], ["--place", "far@self"], ["--place", "far@desk"]):
        desk.ok("stack", "resolve", LAUNCHER, *here)
    desk.ok("stack", "launch", LAUNCHER, "--local")
    assert {each["core_node"] for each in desk.instances().values()} == {"desk"}


def test_the_order_holds_across_machines_and_a_commit_is_built_once(desk, far, launch):
    stack = instance("a", core_node="far"), instance("b", needs=["a"])
    stack += (instance("c", needs=["b"], core_node="far"),)
    with far.daemon():
        desk.ok(*launch(*stack))
        error = desk.fails(*launch(*stack[:2], instance("c", "crash", ["b"], core_node="far")))
    assert "core node `robot`: instance `c`" in error and "no camera" in error
    events = "start a, start b, start c, stop c, stop b, stop a, start a, start b, stop b, stop a"
    assert desk.noted() == ["build probe"] * 2 + events.split(", ")


@pytest.mark.parametrize("stranger", ["desk", "robot"])
def test_a_daemon_with_other_credentials_is_refused(desk, far, launch, federate, address, stranger):
    if stranger == "desk":
        # It trusts the robot, so the refusal is the robot's own.
        trusted = json.loads((far.own / "federation.json").read_text())["authority"]
        federate(desk, "--peer", f"robot@{address}", file="other.pem")
        settings = desk.own / "federation.json"
        write(settings, json.loads(settings.read_text()) | {"authority": trusted})
    else:
        federate(far, "--listen", address, file="other.pem")
    with far.daemon():
        error = desk.fails(*launch())
    assert "core node `robot`" in error and "different credentials" in error
    assert desk.noted() == []


def test_no_order_passes_through_the_plain_router_or_without_a_certificate(far, address):
    host, port = address.split(":")
    with far.daemon():
        with open_session(Network((f"tcp/127.0.0.1:{far.router_port}",))) as session:
            assert list(session.get("**", payload=b"{}", timeout=5)) == []
        for endpoint in (f"{s}/{host}:{int(port) + i}" for s in ("tcp", "tls") for i in (0, 1)):
            with pytest.raises(WireError):
                open_session(Network((endpoint,)))
    assert stat.S_IMODE((far.own / "federation.json").stat().st_mode) == 0o600
    assert stat.S_IMODE((far.own / "../../lab.pem").stat().st_mode) == 0o600


def test_a_machine_that_is_gone_frozen_or_unknown_is_named(desk, far, launch):
    assert "core node `robot`: no daemon listens" in desk.fails(*launch())
    assert "did you mean `robot`?" in desk.fails(*launch()[:-1], "far@robott")
    with far.daemon() as daemon:
        daemon.send_signal(signal.SIGSTOP)
        assert "core node `robot`" in (error := desk.fails(*launch()))
        assert "does not answer" in error
    assert not started_under(desk.events)


def test_a_machine_that_dies_during_the_launch_is_cleaned_up_when_it_returns(desk, far, launch):
    arguments = launch(instance("a"), instance("b", "slow", needs=["a"], core_node="far"))
    with far.daemon() as daemon, desk.start(*arguments) as command:
        until(lambda: "start b" in desk.noted())
        daemon.kill()
        assert command.wait() == 1
        assert "core node `robot`: the daemon at" in command.stderr.read()
    assert desk.states() == {"a": "stopped", "b": "unknown"}
    assert "b may still be running" in desk.fails("stack", "stop")
    with far.daemon():
        desk.ok("stack", "stop")
    assert not started_under(desk.events)


def test_a_killed_and_renamed_coordinator_stops_what_it_placed(
    desk, far, launch, federate, address
):
    with far.daemon() as daemon:
        desk.ok(*launch())
        os.kill(desk.status()["daemon_pid"], signal.SIGKILL)
        federate(desk, "--peer", f"robot@{address}", "--name", "renamed")
        desk.ok("stack", "stop")
        assert [process.pid for process in started_under(desk.events)] == [daemon.pid]


def test_a_build_ends_with_the_launch_that_ordered_it(desk, far, tmp_path):
    commit(hub := probe(tmp_path / "hub", build_cmd=['echo build >> "$EVENTS"; sleep 600']))
    desk.use(hub.as_uri())
    launcher = probes(tmp_path / "a.json5", instance("a", core_node="far"), core_nodes=["far"])
    with far.daemon() as daemon, desk.start("stack", "launch", launcher, *PLACE):
        until(desk.noted)
        os.kill(desk.status()["daemon_pid"], signal.SIGKILL)
        until(lambda: [process.pid for process in started_under(desk.events)] == [daemon.pid])


def test_a_stop_on_the_robot_ends_a_launch_that_is_under_way(desk, far, launch):
    stack = instance("a", core_node="far"), instance("b", "slow", ["a"])
    stack += (instance("c", needs=["b"], core_node="far"),)
    with far.daemon(), desk.start(*launch(*stack)) as command:
        until(lambda: "start b" in desk.noted())
        far.ok("stack", "stop")
        desk.open_gate()
        assert "instance `a` was stopped on `robot`" in command.stderr.read()
    assert "start c" not in desk.noted()


def test_what_could_not_be_stopped_is_stopped_when_its_machine_returns(desk, far, launch):
    with far.daemon() as daemon:
        desk.ok(*launch())
        daemon.send_signal(signal.SIGSTOP)
        assert "a may still be running" in desk.run(*launch(instance("b"))).stderr
        daemon.send_signal(signal.SIGCONT)
        until(lambda: "stop a" in desk.noted())
        assert desk.states()["b"] == "running"


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("HTTPS://me:secret@host/a.git?token=secret", "HTTPS://host/a.git"),
        ("ssh://git:secret@host/a.git", "ssh://git@host/a.git"),
        ("ssh://git@host:22/a.git", "ssh://git@host:22/a.git"),
        ("git@host:a.git", "git@host:a.git"),
    ],
)
def test_no_secret_in_a_url_goes_to_another_machine(written, sent):
    assert Checkout(written, "0" * 40, "a").for_another_machine().url == sent


def test_a_machine_runs_one_stack_which_its_own_user_may_stop(
    desk, far, launch, machines, federate, address, tmp_path
):
    rival = federate(machines("another/desk"), "--peer", f"robot@{address}")
    rival.use((tmp_path / "hub").as_uri())
    with far.daemon():
        desk.ok(*launch())
        assert "in use by the stack `a` of `desk`" in rival.fails(*launch())
        assert far.states() == {"a": "running"}
        far.ok("stack", "stop")
        rival.ok(*launch())
        desk.ok("stack", "stop")
        assert far.states() == {"a": "running"}


def test_wrong_settings_change_nothing(desk, tmp_path):
    before = [path.read_bytes() for path in (desk.own / "federation.json", tmp_path / "lab.pem")]
    (tmp_path / "junk.pem").write_text("junk")
    for file, options, words in [
        ("lab.pem", ["--new", "--listen", "127.0.0.1"], "exists already"),
        ("absent.pem", ["--listen", "127.0.0.1"], "--new"),
        ("junk.pem", ["--listen", "127.0.0.1"], "does not hold credentials"),
        ("lab.pem", ["--listen", "0.0.0.0"], "names no machine"),
        ("lab.pem", ["--peer", "a@127.0.0.1:99999"], "HOST:PORT"),
        ("lab.pem", ["--listen", "[::1]"], "IPv4"),
        ("lab.pem", ["--peer", "a/*@127.0.0.1"], "cannot name a core node"),
    ]:
        assert words in desk.fails(
            "service", "federate", tmp_path / file, "--name", "desk", *options
        )
    assert before == [p.read_bytes() for p in (desk.own / "federation.json", tmp_path / "lab.pem")]
    desk.ok("service", "leave")
    assert not (desk.own / "federation.json").exists()
