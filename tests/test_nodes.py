"""The example nodes as real processes, under the configuration that a daemon writes."""

import os
import signal
import sys
from contextlib import contextmanager

import pytest

from peppy_schema import read_document
from peppy_validate import Folders
from support.client import Client, eventually
from support.documents import EXAMPLES, write
from support.plain_peer import PlainConsumer
from support.processes import peppy, running, serving

EMPTY_STRUCT = bytes.fromhex("0000000001000000fcffffff00000000")
RUN = ("mcp", "run", "camera_and_recording:v1", "--contracts", EXAMPLES)
LINKS = ("--link", "front_camera=uvc_camera_inst", "--link", "recorder=episode_recorder_inst")


@pytest.fixture
def address(router):
    return {"messaging_host": "127.0.0.1", "messaging_port": int(router.endpoint.split(":")[1])}


@pytest.fixture
def start(tmp_path, address):
    @contextmanager
    def start(name, **changes):
        config = {
            **address,
            "node_name": name,
            "node_tag": "v1",
            "bound_core_node": "robot",
            "node_instance": {"instance_id": f"{name}_inst", "arguments": {}},
        }
        path = write(tmp_path / f"{name}.json5", config | changes)
        manifest = read_document(EXAMPLES / f"nodes/{name}/peppy.json5").value
        _, *arguments = manifest["execution"]["run_cmd"]
        environment = os.environ | {"PEPPY_RUNTIME_CONFIG": str(path)}
        with running(sys.executable, *arguments, env=environment, cwd=tmp_path) as process:
            yield process

    return start


@pytest.fixture
def consumer(router):
    with PlainConsumer(router.endpoint, "robot", "uvc_camera_inst", "episode_recorder_inst") as c:
        yield c


async def lifecycle(consumer, node, service, payload=EMPTY_STRUCT):
    selector = consumer.service_selector(f"node/{node}/v1", f"{node}_inst", service)
    replies = await eventually(lambda: consumer.query(selector, payload, b"\3\0"))
    assert [reply[1:] for reply in replies] == [(b"\1\0", b""), (b"\1\1", payload)]


@pytest.mark.parametrize("how", ["shutdown", signal.SIGTERM, signal.SIGINT])
async def test_a_node_gets_ready_and_healthy_and_stops_its_goals_to_exit(start, consumer, how):
    with start("episode_recorder") as process:
        await lifecycle(consumer, "episode_recorder", "node_ready")
        await lifecycle(consumer, "episode_recorder", "node_health")
        assert consumer.send_goal("a", "a")[0]
        if how == "shutdown":
            await lifecycle(consumer, "episode_recorder", "shutdown", b"shutdown")
        else:
            process.send_signal(how)
        assert len(list(consumer.feedback("a"))) < 45  # Ends at the marker.
        assert (process.wait(20), process.stderr.read()) == (0, "")


async def test_a_node_lives_on_heartbeats_and_exits_without_them(start, consumer):
    with start("episode_recorder", lifecycle={"daemon_grace_secs": 1}) as process:
        await lifecycle(consumer, "episode_recorder", "node_health")
        consumer.send_goal("a", "a")
        for _ in consumer.feedback("a"):  # Three times the grace.
            consumer.session.put("*/robot/*/daemon/topic/node/robot/core/_/daemon_heartbeat", b"")
        assert consumer.result("a") == (0, 45)
        assert process.wait(20) == 0
        assert "no heartbeat" in process.stderr.read()


def test_a_bad_runtime_config_is_named(start):
    with start("uvc_camera", messaging_port="7448") as process:
        assert process.wait(20) == 1
        [line] = process.stderr.read().splitlines()
        assert "uvc_camera.json5: `messaging_port` must be" in line


async def test_run_joins_the_stack_that_the_daemon_state_names(start, address, home):
    state = address | {"core_node_name": "robot", "namespace": "team", "daemon_pid": os.getpid()}
    before = write(home / "daemon_state.json5", state).read_bytes()
    with start("uvc_camera", discovery={"namespace": "team"}), serving(*RUN, *LINKS) as server:
        assert "front_camera -> uvc_camera_inst@robot" in server.banner
        async with Client(server.url) as client:
            assert (await client.first_snapshot("front_camera.latest_frame"))["width"] == 640
    assert [path.read_bytes() for path in home.iterdir()] == [before]


def test_the_state_of_a_dead_daemon_is_not_trusted(address, home):
    with running(sys.executable, "-c", "") as dead:
        dead.wait()
    write(home / "daemon_state.json5", address | {"core_node_name": "a", "daemon_pid": dead.pid})
    done = peppy(*RUN, *LINKS)
    assert done.returncode == 1 and "no Peppy daemon is running" in done.stderr


async def test_an_instance_under_two_core_nodes_must_be_told_apart(start, consumer, router):
    with start("uvc_camera"):
        await lifecycle(consumer, "uvc_camera", "node_health")
        with (
            start("uvc_camera", bound_core_node="twin"),
            PlainConsumer(router.endpoint, "twin", "uvc_camera_inst", "none") as twin,
        ):
            await lifecycle(twin, "uvc_camera", "node_health")
            done = peppy(*RUN, *LINKS, "--connect", router.endpoint)
    assert done.returncode == 1 and "robot, twin; say which" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
async def test_however_the_server_ends_its_goal_stops(start, consumer, router, how):
    with start("episode_recorder"):
        await lifecycle(consumer, "episode_recorder", "node_health")
        with serving(*RUN, *LINKS, "--connect", router.endpoint) as server:
            feedback = consumer.session.declare_subscriber("**/feedback/*/*")
            async with Client(server.url) as client:
                task_id = await client.start("recorder.record_episode", episode_name="a")
                await client.answer(task_id)
                await client.feedback(task_id)
            server.send_signal(how)
            assert server.wait(20) == (-how if how == signal.SIGKILL else 0)
            goal_id = str(feedback.recv().key_expr).rpartition("/")[2]
        assert consumer.result(goal_id)[0] == 1


def test_the_example_index_and_manifests_match_the_documents():
    index = read_document(EXAMPLES / "peppy_repository.json5").value
    listed = {
        EXAMPLES / tags["v1"]["path"]: (f"{section[:-1]}/v1", f"{name}:v1")
        for section in ("nodes", "contracts", "mcp_exposures")
        for name, tags in index[section].items()
    }
    launchers = {EXAMPLES / entry["path"] for entry in index["launchers"].values()}
    documents = {p: read_document(p) for p in set(EXAMPLES.glob("*/**/*.json5")) ^ launchers}
    assert listed == {path: document.identity for path, document in documents.items()}

    for node in (d.value for d in documents.values() if d.identity[0] == "node/v1"):
        [implemented] = node["manifest"]["implements"]
        contract = Folders([EXAMPLES]).contract("{name}:{tag}".format(**implemented))
        for section in ("topics", "services", "actions"):
            entries = next(iter(node["interfaces"].get(section, {}).values()), [])
            assert [entry["name"] for entry in entries] == list(getattr(contract, section))
