"""The server reports a target whose provider does not answer, and why that may be."""

import asyncio
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

from peppy_schema import load_contract
from peppy_stack import Deployment, Link, _probes, serve
from peppy_wire import Address, Network, Node, Router, RuntimeConfig, _discovery
from support.client import Client, RpcError, eventually
from support.documents import FIXTURES, REMOVE, RIG, bench, check, edited, write
from support.processes import free_port, peppy, serving
from support.robot import linked
from support.stacks import LAUNCHER, SERVER, robot, until

NO_TOOLS = {"rig.services": REMOVE, "rig.actions": REMOVE}
ONLY_TOPICS = {"interfaces.services": REMOVE, "interfaces.actions": REMOVE}


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(_probes, "_ROUND_SECS", 0.05)
    monkeypatch.setattr(_discovery, "_LISTEN_SECS", 0.3)


@contextmanager
def provider(network, name, namespace="local"):
    """It serves one service, and notes each request that reaches the handler."""
    instance, core_node = name.split("@")
    config = RuntimeConfig(Address(core_node, instance), replace(network, namespace=namespace))
    with Node(config) as node:
        requests = []
        node.implement(RIG).service("set_speed")(requests.append)
        yield requests


@contextmanager
def publisher(network, instance, contract=RIG):
    """It publishes `tick`, and answers no probe."""
    with Node(RuntimeConfig(Address("core", instance), network)) as node:
        node.implement(contract).topic("tick", hz=50)(dict)
        yield


@pytest.fixture
def surveys(monkeypatch):
    """What each survey has heard."""
    heard, real = [], _discovery.Survey.heard
    monkeypatch.setattr(_discovery.Survey, "heard", lambda s: heard.append(real(s)) or heard[-1])
    return heard


def served(endpoint, catalog=None):
    links = {"rig": Link("arm", "core")}
    return serve(Deployment([catalog or bench()], links, port=0, connect=endpoint))


@pytest.mark.parametrize(
    ("running", "cause", "found"),
    [
        ([], "it is not running, or runs elsewhere", "no instance of `rig:v1-b` in any"),
        ([("left@core",), ("right@core",)], "the instance id", "by left@core, right@core"),
        ([("arm@other",), ("left@core",)], "the core node", "by arm@other, left@core"),
        (
            [("arm@core", "lab"), ("b@core",)],
            "the namespace",
            "b@core, arm@core in namespace `lab`",
        ),
        ([("left@core", "lab")], "the namespace", "by left@core in namespace `lab`"),
    ],
)
async def test_the_cause_and_the_instances_found(network, caplog, running, cause, found):
    with ExitStack() as stack:
        requests = [stack.enter_context(provider(network, *each)) for each in running]
        async with served(*network.endpoints) as server, Client(server.urls[0]) as client:
            [report] = await eventually(lambda: caplog.messages)
            with pytest.raises(RpcError) as read:
                await client.read("rig.pose")
    summary = f"does not answer a probe; likely cause: {cause}"
    assert report.startswith(f"target `rig` (arm@core) {summary}; we are in namespace `local` on")
    assert found in report and not any(requests)
    assert str(read.value).endswith(f"; provider arm@core {summary}")  # And no other instance.


async def test_an_absent_router(caplog):
    endpoint = f"tcp/127.0.0.1:{free_port()}"
    async with served(endpoint):
        await eventually(lambda: "likely cause" in caplog.text)
    assert f"likely cause: the router; cannot reach a Zenoh router at {endpoint}" in caplog.text


async def test_each_change_is_told_once(network, caplog):
    async with served(*network.endpoints) as server, Client(server.urls[0]) as client:
        await eventually(lambda: caplog.messages)
        with provider(network, "arm@core"):
            await eventually(lambda: "answers now" in caplog.text)
            with pytest.raises(RpcError, match=r"accepted yet$"):
                await client.read("rig.pose")
            await asyncio.sleep(0.3)
        await eventually(lambda: "since it answered before" in caplog.text)
        await asyncio.sleep(0.3)
    assert len(caplog.messages) == 3


async def test_a_contract_of_topics_alone_is_found_by_its_messages(network, caplog, tmp_path):
    contract = load_contract(write(tmp_path / "rig.json5", edited("rig", ONLY_TOPICS)))
    with publisher(network, "left", contract):
        async with served(*network.endpoints, check(NO_TOOLS, ONLY_TOPICS).catalog):
            [report] = await eventually(lambda: caplog.messages)
    assert "has sent no message; likely cause: the instance id" in report
    assert report.endswith("`rig:v1-b` is implemented by left@core")


async def test_a_provider_of_topics_alone_is_found_and_seldom_listened_to(
    network, caplog, surveys, monkeypatch
):
    monkeypatch.setattr(_probes, "_SURVEY_SECS", 0)
    with publisher(network, "left"):
        async with served(*network.endpoints):
            [report] = await eventually(lambda: caplog.messages)
            await asyncio.sleep(0.6)
    assert "likely cause: the instance id" in report and report.endswith("by left@core")
    assert len(surveys) == 1


async def test_a_provider_of_only_a_topic_that_is_not_exposed_is_there(network, caplog, surveys):
    [index] = [i for i, each in enumerate(bench().resources) if each.entry.member == "tick"]
    with publisher(network, "arm"), provider(network, "left@core"):
        async with served(*network.endpoints, bench({f"rig.topics.{index}": REMOVE})):
            await eventually(lambda: surveys)
            await asyncio.sleep(0.6)
    assert (caplog.messages, len(surveys)) == ([], 1)


async def test_no_message_is_drawn_from_others_once_some_answer(network, caplog, surveys):
    with publisher(network, "left"), provider(network, "right@core"):
        async with served(*network.endpoints):
            await eventually(lambda: caplog.messages)
    assert surveys == [{"rig:v1-b": set()}]


async def test_the_instance_of_another_target_is_no_sign_of_a_wrong_name(network, caplog):
    target = edited("bench", {})["targets"]["rig"]
    twin = {"contract": target["contract"], "topics": [target["topics"][1] | {"resource": "b"}]}
    links = {"rig": Link("arm", "core"), "twin": Link("left", "core")}
    catalog = bench({"targets.twin": twin})
    with provider(network, "left@core"):
        async with serve(Deployment([catalog], links, port=0, connect=network.endpoints[0])):
            [report] = await eventually(lambda: caplog.messages)
    assert "likely cause: it is not running" in report and report.endswith("by left@core")


async def test_a_provider_gets_time_to_follow_its_router_back(caplog, monkeypatch):
    monkeypatch.setattr(_probes, "_REST_ROUNDS", 200)
    endpoint = f"tcp/127.0.0.1:{free_port()}"
    async with served(endpoint):
        await eventually(lambda: "likely cause: the router" in caplog.text)
        with Router(endpoint):
            await asyncio.sleep(0.7)
            with provider(Network((endpoint,)), "arm@core"):
                await eventually(lambda: "answers now" in caplog.text)
            assert caplog.text.count("likely cause") == 1


def test_run_reports_it(router, network):
    with provider(network, "left@core"), serving(*linked(router)) as server:
        line = server.stderr.readline()
        server.terminate()
        assert (server.wait(20), server.stderr.read()) == (0, "")
    assert "likely cause: the instance id" in line and "implemented by left@core" in line


def test_the_run_log_reports_it(machine, tmp_path):
    hub = robot(tmp_path / "hub", free_port())
    manifest = hub / "nodes/episode_recorder/peppy.json5"
    manifest.write_text(manifest.read_text().replace('"episode_recorder"]', '"uvc_camera"]'))
    machine.ok("stack", "launch", LAUNCHER, "--contracts", hub)
    until(lambda: "target `recorder` (recorder_inst@" in machine.ok("node", "info", SERVER))
    assert "target `front_camera`" not in machine.ok("node", "info", SERVER)
    machine.ok("stack", "stop")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--connect", "7448"), "bad Zenoh endpoint '7448'"),
        (("--connect", "tcp/127.0.0.1"), "bad Zenoh endpoint"),
        (("--listen", "tcp/127.0.0.1:70000"), "bad Zenoh endpoint"),
        (("--namespace", "a/*"), "bad Zenoh namespace 'a/*'"),
        (("--link", "rig=a*"), "'a*' is not a name"),
    ],
)
def test_config_refuses_a_network_that_could_never_work(options, words):
    fill = () if "--link" in options else ("--link", "rig=arm")
    done = peppy("mcp", "config", "cursor", "bench:v1", "--contracts", FIXTURES, *fill, *options)
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr
