"""The official TypeScript client, in each revision and on each transport, against `peppy`.

The provider runs in this process, so the tests see what did and did not reach the robot.
"""

import base64
import io
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from queue import SimpleQueue

import pytest
from PIL import Image

from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, Router, RuntimeConfig
from support.processes import PEPPY, serving

DOCUMENTS = Path(__file__).with_name("conformance")
VIEW = "peppy://resource/arm.view"
WAIT_SECS = 30

MODERN = "2026-07-28"
OLDER = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
AUTO = {"versionNegotiation": {"mode": "auto"}}
YES = {"action": "accept", "content": {"confirm": True}}


class Remote:
    """Drives `node/client.js`."""

    def __init__(self, process):
        self._process = process
        kinds = ("revision", "reply", "update", "progress", "question", "fault")
        self.events = {kind: SimpleQueue() for kind in kinds}
        threading.Thread(target=self._read, daemon=True).start()
        self.revision = self.next("revision")

    def _read(self):
        for kind, value in map(json.loads, self._process.stdout):
            self.events[kind].put(value)

    def next(self, kind):
        return self.events[kind].get(timeout=WAIT_SECS)

    def take(self, kind):
        """Those that have come so far."""
        return [self.next(kind) for _ in range(self.events[kind].qsize())]

    def send(self, method, /, **params):
        print(json.dumps([method, params]), file=self._process.stdin, flush=True)

    def ask(self, method, /, **params):
        self.send(method, **params)
        return self.next("reply")

    def call(self, name, **arguments):
        return self.ask("callTool", name=name, arguments=arguments)


class Arm:
    def __init__(self, node):
        self.speeds, self.dropped = [], []
        self.may_arrive, self.endings = threading.Event(), SimpleQueue()
        provider = node.implement(load_contract(DOCUMENTS / "arm_contract.json5"))
        frame = {"pixels": bytes(16 * 8), "encoding": "mono8", "width": 16, "height": 8}
        provider.topic("view", hz=20)(lambda: frame)
        provider.service("set_speed")(self._set_speed)
        provider.action("move")(self._move)
        provider.action("drop")(self._drop)

    def _set_speed(self, request):
        self.speeds.append(request["speed"])
        return {"applied": request["speed"]}

    def _move(self, goal):
        steps = count(1)
        while not self.may_arrive.is_set() and goal.sleep(0.02):
            goal.feedback({"step": next(steps)})
        self.endings.put("cancelled" if goal.cancelled else "arrived")
        return {"arrived": not goal.cancelled}

    def _drop(self, goal):
        self.dropped.append(goal.request["item"])
        return {"dropped": goal.request["item"]}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return os.environ | {"PEPPY_HOME": str(tmp_path_factory.mktemp("home"))}


@pytest.fixture(scope="module")
def remote(node_folder, environment):
    @contextmanager
    def remote(**settings):
        command = ["node", node_folder / "client.js", json.dumps(settings, default=str)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        ) as process:
            try:
                yield Remote(process)
                process.stdin.close()
                assert process.wait(WAIT_SECS) == 0
            finally:
                process.kill()  # A server that it started ends with its input.

    return remote


@pytest.fixture(scope="module")
def arm_router(node_folder):
    with Router() as router:
        yield router.endpoint


@pytest.fixture(scope="module")
def shared_arm(arm_router):
    with Node(RuntimeConfig(Address("core", "arm"), Network((arm_router,)))) as node:
        yield Arm(node)


@pytest.fixture
def arm(shared_arm):
    shared_arm.speeds, shared_arm.dropped = [], []
    shared_arm.may_arrive, shared_arm.endings = threading.Event(), SimpleQueue()
    return shared_arm


@pytest.fixture(scope="module")
def arguments(arm_router, shared_arm):
    link = ["--connect", arm_router, "--link", "arm=arm@core"]
    return ["mcp", "run", "arm:v1", "--contracts", DOCUMENTS, *link]


@pytest.fixture(scope="module")
def url(arguments, environment):
    with serving(*arguments, env=environment) as server:
        yield f"{server.url}?profile=tools"


@pytest.fixture(
    scope="module",
    params=[(transport, each) for transport in ("http", "stdio") for each in (*OLDER, MODERN)],
    ids="-".join,
)
def connection(request, remote, arguments, url):
    transport, revision = request.param
    options = AUTO if revision == MODERN else {"supportedProtocolVersions": [revision]}
    server = {"url": url} if transport == "http" else {"command": [PEPPY, *arguments, "--stdio"]}
    with remote(options=options, **server) as client:
        client.wanted = revision
        if revision == MODERN:
            assert "error" not in client.ask("listen", resourceSubscriptions=[VIEW])
        else:
            assert client.ask("subscribeResource", uri=VIEW) == {}
        client.next("update")  # From here on there is a snapshot to read.
        yield client


@pytest.fixture
def ts(connection):
    """The client, which must meet no protocol fault and no question that the test missed."""
    connection.take("progress")
    yield connection
    # Progress may cross a cancel, and the client complains of any that it reads after the end.
    faults = [fault for fault in connection.take("fault") if "unknown token" not in fault]
    assert (faults, connection.take("question")) == ([], [])


def answer_of(result, revision):
    assert not result.get("isError")
    [block] = result["content"]
    answer = json.loads(block["text"])
    assert result.get("structuredContent") == (answer if revision >= "2025-06-18" else None)
    return answer


def error_of(result):
    assert result["isError"]
    return result["_meta"]["peppy/error"]["code"]


def picture_of(data):
    with Image.open(io.BytesIO(base64.b64decode(data))) as picture:
        return picture.format, picture.size


def test_it_gets_the_pinned_revision_or_left_to_itself_the_newest(ts):
    assert ts.revision == ts.wanted


def test_it_lists_tools_and_resources(ts):
    names = [tool["name"] for tool in ts.ask("listTools")["tools"]]
    assert sorted(names) == ["arm_drop", "arm_move", "arm_set_speed", "arm_view"]
    assert [resource["uri"] for resource in ts.ask("listResources")["resources"]] == [VIEW]


def test_it_reads_a_resource(ts):
    [contents] = ts.ask("readResource", uri=VIEW)["contents"]
    assert picture_of(json.loads(contents["text"])["pixels"]) == ("JPEG", (16, 8))


def test_it_is_told_of_updates(ts):
    ts.take("update")
    assert ts.next("update") == VIEW


def test_it_calls_a_service(ts, arm):
    assert answer_of(ts.call("arm_set_speed", speed=10), ts.revision) == {"applied": 10}
    assert arm.speeds == [10]


def test_a_restricted_value_does_not_reach_the_robot(ts, arm):
    assert error_of(ts.call("arm_set_speed", speed=11)) == "invalid_arguments"
    assert arm.speeds == []


def test_an_unknown_tool_is_a_protocol_error(ts):
    assert ts.call("arm_fly")["error"]["code"] == -32602


def test_a_picture_is_an_image_block(ts):
    image, _ = ts.call("arm_view")["content"]
    assert (image["type"], image["mimeType"]) == ("image", "image/jpeg")
    assert picture_of(image["data"]) == ("JPEG", (16, 8))


def test_an_action_runs_inside_the_call_with_progress(ts, arm):
    ts.send("callTool", name="arm_move")
    first, second = ts.next("progress"), ts.next("progress")
    arm.may_arrive.set()
    assert answer_of(ts.next("reply"), ts.revision) == {"arrived": True}
    assert first["progress"] < second["progress"]
    if ts.revision == "2024-11-05":
        assert "message" not in second
    else:
        assert json.loads(second["message"])["step"] >= 1


def test_cancelling_the_call_stops_the_goal(ts, arm):
    ts.send("callTool", name="arm_move")
    ts.next("progress")
    assert "error" in ts.ask("cancel")
    assert arm.endings.get(timeout=WAIT_SECS) == "cancelled"
    assert answer_of(ts.call("arm_set_speed", speed=1), ts.revision) == {"applied": 1}


@pytest.mark.parametrize("answer", [YES, {"action": "decline"}], ids=["accepted", "declined"])
def test_only_a_confirmed_goal_is_sent(ts, arm, answer):
    ts.send("callTool", name="arm_drop", arguments={"item": "cup"})
    if ts.revision < "2025-06-18":  # No elicitation, though this client declares it.
        assert (error_of(ts.next("reply")), arm.dropped) == ("cannot_confirm", [])
        return
    assert '{"item":"cup"}' in ts.next("question")["message"]
    assert arm.dropped == []
    result = ts.ask("answer", **answer)
    if answer is YES:
        assert (answer_of(result, ts.revision), arm.dropped) == ({"dropped": "cup"}, ["cup"])
    else:
        assert (error_of(result), arm.dropped) == ("cancelled", [])


def test_it_can_start_the_demo_as_a_host_does(remote):
    with remote(options=AUTO, command=[PEPPY, "demo", "--stdio"]) as client:
        assert client.revision == MODERN
        assert answer_of(client.call("front_camera_info"), MODERN)["width"] == 640
