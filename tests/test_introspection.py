"""`peppy zenoh mcp` beside a real router, through the official client at both ends of MCP."""

import asyncio
import json
import math
import os
import signal
import socket
import sys
import threading
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy
import psutil
import pytest
import zenoh
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from peppy_mcp_server import ToolFailed
from peppy_wire import Codec, Network
from peppy_zenoh_mcp._key_counts import KeyCounts
from peppy_zenoh_mcp._session import in_session
from support.client import REVISION
from support.documents import FIXTURES, RIG
from support.hubs import hub, listed
from support.introspection import (
    HEADER,
    NO_HASH,
    Cdr,
    Net,
    Operator,
    bare_server,
    dead_endpoint,
    image,
    official_client,
    ros,
)
from support.processes import peppy
from support.robot import rig_provider

TOOLS = ["zenoh_info", "zenoh_get", "zenoh_put", "zenoh_subscribe", "zenoh_list_keys"]
RIG_TOPIC = "local/*/core/*/arm/topic/contract/rig/v1_b/_/"

MSG_FILES = {
    "src/lab_msgs/msg/Cell.msg": "float32 volts\nbool charging\n",
    "src/lab_msgs/msg/Pack.msg": (
        "\ufeff# Saved on Windows.\r\nuint8 FULL=100\r\nstd_msgs/Header header\r\nuint64 serial\r\n"
        "int64 from  # A keyword of Python.\r\nbyte level\r\nCell[] cells\r\nfloat64[2] limits"
    ),
    "src/lab_msgs/msg/Nothing.msg": "",
    "src/lab_msgs/msg/Broken.msg": "int32 a\nint32: b\n",
    "src/lab_msgs/msg/Loop.msg": "Loop[] more\n",
    "src/lab_msgs/msg/Needy.msg": "far_msgs/Part part\n",
    "src/other_msgs/msg/Cell.msg": "string name\n",
    "src/lab_msgs/msg/Vast.msg": "string[4000] names\nstd_msgs/Bool[97] flags\n",
    "src/lab_msgs/msg/Wide.msg": "wstring<=4 text\n",
    "src/lab_msgs/msg/Twice.msg": "int16 a\nint16 a\n",
    "src/lab_msgs/msg/Header.msg": "int16 own\n",
    "src/lab_msgs/msg/Values.msg": (
        "string VERSION=1.2.3\nstring INCH = 5'\nstring OPEN='\n\tint16\tcount 7 # a = b\n"
        "string CLOSE='\nstring<=12 host 192.168.1.1\nint16[<=2] some [1, 2]\nHeader header"
    ),
    "src/arm-interfaces/package.xml": "<package><name> arm_msgs </name></package>",
    "src/arm-interfaces/msg/Angle.msg": "int16 degrees\n",
    "../linked/msg/Far.msg": "int16 metres\n",
    "Loose.msg": "int16 value\n",
}

both_orders = pytest.mark.parametrize("order", "<>", ids=["little", "big"])


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def msg_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects") / "workspace"
    for name, text in MSG_FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    (folder / "src/linked_msgs").symlink_to(folder.parent / "linked")
    (folder / "src/lab_msgs/loop").symlink_to(folder / "src")
    return folder


@pytest.fixture(scope="module", autouse=True)
def nowhere(tmp_path_factory):
    """The router of a call that names none, so that no test reaches the developer's own."""
    with dead_endpoint() as endpoint, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZENOH_CONNECT", endpoint)
        patch.setenv("PEPPY_HOME", str(tmp_path_factory.mktemp("home")))
        yield endpoint


@pytest.fixture(scope="module", params=["2024-11-05", REVISION])
async def official(request, msg_dir, nowhere):
    options = ("--msg-dir", msg_dir, "--contracts", FIXTURES)
    async with official_client(*options, revision=request.param) as client:
        yield client


@pytest.fixture
def net():
    with Net() as net:
        yield net


@pytest.fixture
def operator(official, net):
    return Operator(official, net)


async def test_it_offers_five_tools_with_their_defaults_and_nothing_else(official, nowhere):
    assert official.server_capabilities.model_dump(exclude_none=True) == {"tools": {}}
    tools = (await official.list_tools()).tools
    defaults = {
        tool.name: {name: of.get("default") for name, of in tool.input_schema["properties"].items()}
        for tool in tools
    }
    assert {each.pop("connect") for each in defaults.values()} == {nowhere}
    assert defaults == {
        "zenoh_info": {},
        "zenoh_get": {"selector": None, "timeout_ms": 3000},
        "zenoh_put": {"key": None, "value": None},
        "zenoh_subscribe": {"key": "**", "duration_secs": 3, "max_samples": 100},
        "zenoh_list_keys": {"key": "**", "duration_secs": 3},
    }


async def test_info_has_a_fresh_session_each_time_and_closes_it(operator, net):
    text, second = await operator.text("info"), await operator.call("info")
    first = json.loads(text)
    assert text == json.dumps(first, indent=2)
    assert first.pop("session_zid") != second["session_zid"]
    assert first.pop("zenoh_version").startswith("1.")
    keys = [f"@/{net.router.zid()}/router"]
    assert first == {"connected": True, "endpoint": net.endpoint, "router_admin_keys": keys}
    net.until(lambda: not net.visitors())


async def test_get_gives_replies_and_errors(operator, net):
    def answer(query):
        query.reply("shop/a", json.dumps({"asked": str(query.parameters)}))
        query.reply_del("shop/b")
        query.reply_err("sold out")

    net.queryable("shop/*", answer)
    assert await operator.call("get", selector="shop/*?size=2") == {
        "selector": "shop/*?size=2",
        "endpoint": net.endpoint,
        "count": 3,
        "replies": [
            {"key": "shop/a", "ros_type": None, "kind": "Put", "value": {"asked": "size=2"}},
            {"key": "shop/b", "ros_type": None, "kind": "Delete", "value": None},
            {"error": "sold out"},
        ],
    }
    empty = {"selector": "none", "endpoint": net.endpoint, "count": 0, "replies": []}
    assert await operator.call("get", selector="none") == empty
    [admin] = (await operator.call("get", selector="@/*/router"))["replies"]
    assert admin["value"]["locators"] == [net.endpoint]


@pytest.mark.parametrize(("given", "used"), [(50, 50), (-5, 1)])
async def test_the_timeout_ends_a_query_that_is_held(operator, net, given, used):
    net.queryable("mute")
    answer = await operator.call("get", selector="mute", timeout_ms=given)
    assert answer["count"] == 0 and f"not ended after {used} ms" in answer["notes"][0]


async def test_put_publishes_utf8(operator, net):
    heard = net.router.declare_subscriber("lamp")
    answer = await operator.call("put", key="lamp", value="grün")
    assert answer == {"ok": True, "key": "lamp", "bytes": 5, "endpoint": net.endpoint}
    assert heard.recv().payload.to_bytes() == "grün".encode()


async def test_a_payload_is_json_else_text_else_binary(operator):
    data = bytes(range(128, 228))
    numbers = '{"id": 18446744073709551615, "small": 9007199254740991}'
    payloads = (numbers, "grün", "", "from C\0", data, b"\0\0\1\0", None)
    assert await operator.values("a/b", *payloads) == [
        {"id": "18446744073709551615", "small": 2**53 - 1},
        "grün",
        "",
        "from C\0",
        {"_binary": True, "_bytes": 100, "_hex": data[:48].hex()},
        {"_binary": True, "_bytes": 4, "_hex": "00000100"},
        None,
    ]


async def test_subscribe_has_its_defaults(operator, net):
    samples = [("a/b", str(number)) for number in range(101)]
    answer = await operator.hearing(samples, max_samples=None, duration_secs=None)
    assert answer.pop("samples") == [
        {"key": "a/b", "ros_type": None, "kind": "Put", "value": number} for number in range(100)
    ]
    rest = {"duration_secs": 3, "count": 100, "truncated": True}
    assert answer == {"key": "**", "endpoint": net.endpoint, **rest}


@pytest.mark.parametrize(("given", "used"), [(0, 1), (10**6, 2000)])
async def test_subscribe_clamps_samples_and_time(operator, given, used):
    answer = await operator.hearing([("a", "x")] * 2001, max_samples=given, duration_secs=31)
    assert (answer["count"], answer["truncated"], answer["duration_secs"]) == (used, True, 30)


async def test_keys_are_counted_and_silent_topics_listed(operator, net):
    chatter, scan = ros("chatter", "std_msgs/String"), ros("front/scan", "sensor_msgs/LaserScan")
    for kind, key in [("MP", chatter), ("MP", scan), ("MS", scan), ("MS", ros("cmd", "a/B"))]:
        net.token(kind, key)
    net.token("SS", ros("a_service", "a/B"))
    samples = [(chatter, "")] * 3 + [("plain", "")]
    listing = operator.hearing(samples, "list_keys", duration_secs=0)
    assert await listing == {
        "endpoint": net.endpoint,
        "duration_secs": 1,
        "distinct_keys": 4,
        "keys": [
            {"key": "0/chatter", "ros_type": "std_msgs/String", "samples": 3},
            {"key": "0/cmd", "ros_type": "a/B", "samples": 0},
            {"key": "0/front/scan", "ros_type": "sensor_msgs/LaserScan", "samples": 0},
            {"key": "plain", "ros_type": None, "samples": 1},
        ],
    }
    narrow, silence = await asyncio.gather(
        operator.call("list_keys", key="0/front/*", duration_secs=1),
        operator.call("subscribe", duration_secs=-1),
    )
    assert [entry["key"] for entry in narrow["keys"]] == ["0/front/scan"]
    assert (silence["duration_secs"], silence["count"], silence["truncated"]) == (1, 0, False)


@pytest.mark.parametrize("key", ["0/arm/state", "0/arm/state/**", "0/*/*", "**/state", "**/arm/**"])
async def test_a_topic_is_found_once_by_the_name_that_answers_show(operator, key):
    topic = ros("arm/state", "std_msgs/Bool")
    answer = await operator.hearing([(topic, b"\0\1\0\0\1"), (topic, b"\0\1\0\0\0")], key=key)
    entry = {"key": "0/arm/state", "ros_type": "std_msgs/Bool", "kind": "Put"}
    assert answer["samples"] == [entry | {"value": {"data": each}} for each in (True, False)]


async def test_an_unreachable_router_fails_each_tool(official, nowhere):
    needed = {"get": {"selector": "a"}, "put": {"key": "a", "value": ""}}
    for tool in (name.removeprefix("zenoh_") for name in TOOLS):
        message = await Operator(official).failure(tool, **needed.get(tool, {}))
        assert f"cannot open a Zenoh session to `{nowhere}`" in message and ".rs" not in message
    assert "<protocol>/<address>" in await Operator(official).failure("info", connect="robot")


async def test_a_bad_selector_or_key_is_an_internal_error(operator):
    assert "empty chunks" in await operator.failure("get", selector="a//b?x=1")
    assert "leading and trailing" in await operator.failure("subscribe", key="/scan")
    assert "forbidden" in await operator.failure("put", key="a?b", value="")
    assert "longer than 2048 bytes" in await operator.failure("put", key="é" * 1025, value="")


async def test_a_misspelt_argument_is_refused(official):
    result = await official.call_tool("zenoh_put", {"key": "a", "value": 1, "conect": "x"})
    assert result.is_error and all(word in result.content[0].text for word in ("conect", "/value"))


async def test_a_lost_router_is_told(operator, net):
    listening = asyncio.create_task(operator.call("subscribe", duration_secs=1))
    await asyncio.to_thread(net.publisher, "a")
    net.router.close()
    assert "connection to the router was lost" in (await listening)["notes"][0]


async def test_a_cancel_closes_the_session(operator, net):
    listening = asyncio.create_task(operator.call("list_keys", duration_secs=30))
    await asyncio.to_thread(net.publisher, "a")
    listening.cancel()
    await asyncio.wait_for(asyncio.to_thread(net.until, lambda: not net.visitors()), 20)


@both_orders
async def test_a_joint_state(operator, order):
    message = Cdr(order).header().numbers("I", 2).string("hip").string("knee")
    message.sequence("d", [0.5, -1.25]).sequence("d", []).sequence("d", [math.nan])
    joints = {"name": ["hip", "knee"], "position": [0.5, -1.25], "velocity": [], "effort": ["NaN"]}
    key = ros("joints", "sensor_msgs/JointState")
    assert await operator.values(key, bytes(message)) == [{"header": HEADER, **joints}]


@both_orders
async def test_a_laser_scan_keeps_its_infinities_and_is_cut(operator, order):
    ranges = [math.inf, -math.inf, *range(998)]
    message = Cdr(order).header().numbers("f", -1.5, 1.5, 0.25, 0, 0.125, 0.5, 30)
    message.sequence("f", ranges).sequence("f", [7])
    [scan] = await operator.values(ros("scan", "sensor_msgs/LaserScan"), bytes(message))
    assert (scan["angle_min"], scan["range_max"], scan["intensities"]) == (-1.5, 30, [7])
    first = ["Infinity", "-Infinity", *range(254)]
    assert scan["ranges"] == {"_cut": True, "_length": 1000, "_items": first}


@both_orders
async def test_an_image_shows_a_preview_of_its_pixels(operator, order):
    key = ros("camera", "sensor_msgs/Image")
    tiny, large = await operator.values(key, image(order, 2, 1), image(order, 640, 480))
    size = {"height": 1, "width": 2, "encoding": "rgb8", "is_bigendian": 0, "step": 6}
    assert tiny == {"header": HEADER, **size, "data": [0, 1, 2, 0, 1, 2]}
    assert large["data"] == {"_cut": True, "_bytes": 640 * 480 * 3, "_hex": "000102" * 16}


@both_orders
async def test_a_message_from_the_users_files(operator, order):
    message = Cdr(order).header().numbers("Q", 2**64 - 1).numbers("q", -(2**63)).numbers("B", 200)
    message.numbers("I", 2).numbers("f", 3.5).numbers("?", True).numbers("f", 4).numbers("?", False)
    [pack] = await operator.values(ros("p", "lab_msgs/Pack"), bytes(message.numbers("d", 1, 2)))
    assert pack == {
        "header": HEADER,
        "serial": "18446744073709551615",
        "from": "-9223372036854775808",
        "level": 200,
        "cells": [{"volts": 3.5, "charging": True}, {"volts": 4, "charging": False}],
        "limits": [1, 2],
    }


async def test_no_constant_or_default_upsets_a_file(operator):
    message = Cdr("<").numbers("h", 1).string("robot").sequence("h", [2]).numbers("h", 3)
    expected = {"count": 1, "host": "robot", "some": [2], "header": {"own": 3}}
    assert await operator.values(ros("a", "lab_msgs/Values"), bytes(message)) == [expected]


async def test_a_package_may_be_linked_or_lie_in_a_folder_of_another_name(operator):
    names = "arm_msgs/Angle", "linked_msgs/Far", "1/Loose"
    answer = await operator.hearing([(ros("a", name), b"\0\1\0\0\5\0") for name in names])
    values = [sample["value"] for sample in answer["samples"]]
    assert values == [{"degrees": 5}, {"metres": 5}, {"value": 5}]


def test_a_file_of_a_declared_package_stands_in_for_no_other(net, msg_dir):
    keys = ros("a", "arm_msgs/Angle"), ros("a", "leg_msgs/Angle")
    net.queryable("0/**", lambda query: [query.reply(key, b"\0\1\0\0\5\0") for key in keys])
    with bare_server("--msg-dir", msg_dir / "src/arm-interfaces/msg") as server:
        server.send("get", selector="0/**", connect=net.endpoint)
        own, other = (reply["value"] for reply in server.receive()["replies"])
    assert own == {"degrees": 5} and other["_undecoded"]


async def test_what_jazzy_itself_hashes_and_serializes(operator):
    """From `rclpy.serialization`, which leaves four bytes after an empty array of doubles."""
    hashes = {
        "Char": "3ad2d04dd29ba19d04b16659afa3ccaedd691914b02a64e82e252f2fa6a586a9",
        "Byte": "41e1a3345f73fe93ede006da826a6ee274af23dd4653976ff249b0f44e3e798f",
        "Empty": "20b625256f32d5dbc0d04fee44f43c41e51c70d3502f84b4a08e7a9c26a96312",
        "Float64MultiArray": "1025ddc6b9552d191f89ef1a8d2f60f3d373e28b283d8891ddcc974e8c55397f",
    }
    array = "00010000010000000100000000000000a4240465f1e1433ba24fb45e0000000069417272"
    payloads = map(
        bytes.fromhex, ["00010000c7560000", "00010000eb560000", "0001000000560000", array]
    )
    keys = [ros("a", f"std_msgs/{name}", f"RIHS01_{digest}") for name, digest in hashes.items()]
    answer = await operator.hearing([*zip(keys, payloads, strict=True)])
    *small, doubles = (sample["value"] for sample in answer["samples"])
    assert small == [{"data": 199}, {"data": 235}, {}] and "notes" not in answer
    assert (doubles["layout"]["data_offset"], doubles["data"]) == (1588875170, [])


async def test_bytes_after_a_message_with_no_hash_are_told(operator):
    padded = bytes(Cdr("<").numbers("B", 1, 0, 0, 0))
    samples = [
        (ros(name, "std_msgs/Bool"), padded + more) for name, more in [("a", b""), ("b", b"0")]
    ]
    answer = await operator.hearing(samples)
    assert [sample["value"] for sample in answer["samples"]] == [{"data": True}] * 2
    [note] = answer["notes"]
    assert note.startswith("`0/b` has more bytes than our definition")


async def test_notes_that_are_left_out_are_told(operator):
    samples = [
        (ros(f"t{number}", "std_msgs/Bool", "RIHS01_0"), b"\0\1\0\0\1") for number in range(12)
    ]
    *kept, last = (await operator.hearing(samples))["notes"]
    assert len(kept) == 8 and last == "more notes of this kind are left out"


async def test_types_are_told_apart_by_package_and_distribution(operator):
    humble_range = Cdr("<").header().numbers("B", 1).numbers("f", 1, 2, 3, 4)
    answer = await operator.hearing(
        [
            (ros("a", "other_msgs/Cell"), bytes(Cdr("<").string("x"))),
            (ros("b", "any_msgs/Loose"), bytes(Cdr("<").numbers("h", -2))),
            (ros("c", "lab_msgs/Nothing"), bytes(Cdr("<").numbers("B", 0))),
            (ros("d", "geometry_msgs/Pose2D"), bytes(Cdr("<").numbers("d", 1, 2, 3))),
            (ros("e", "sensor_msgs/Range"), bytes(humble_range)),
            (ros("e", "sensor_msgs/Range"), bytes(humble_range.numbers("f", 5))),
        ]
    )
    *values, old, new = (sample["value"] for sample in answer["samples"])
    assert values == [{"name": "x"}, {"value": -2}, {}, {"x": 1, "y": 2, "theta": 3}]
    assert old["range"] == 4 and new == old | {"variance": 5}


async def test_another_type_hash_is_told(operator):
    # This is what ROS 2 publishes for std_msgs/String.
    known = "RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18"
    keys = ros("same", "std_msgs/String", known), ros("other", "std_msgs/String", known[:-1] + "0")
    answer = await operator.hearing([(key, bytes(Cdr("<").string("hi"))) for key in keys * 2])
    assert [sample["value"] for sample in answer["samples"]] == [{"data": "hi"}] * 4
    [note] = answer["notes"]
    assert note.startswith("`0/other` has another type hash")


async def test_what_cannot_be_decoded_is_previewed_and_explained(operator):
    whole = image("<", 8, 8)
    cases = [
        ("sensor_msgs/Image", whole[:-1], "Invalid sequence length"),
        ("sensor_msgs/Image", b"\0\7" + whole[2:], "does not start as plain CDR"),
        ("far_msgs/Thing", whole, "no --msg-dir holds Thing.msg"),
        ("lab_msgs/Needy", whole, "`far_msgs/msg/Part` is no standard type"),
        ("lab_msgs/Broken", whole, "in line 2: int32: b"),
        ("lab_msgs/Loop", whole, "contains itself"),
        ("lab_msgs/Wide", whole, "`wstring`, which is not supported, in line 1"),
        ("lab_msgs/Twice", whole, "two fields of one name"),
    ]
    answer = await operator.hearing([(ros("a", name), payload) for name, payload, _ in cases])
    told = zip(cases, answer["samples"], answer["notes"], strict=True)
    for (name, payload, reason), sample, note in told:
        preview = {"_bytes": len(payload), "_hex": payload[:48].hex()}
        assert sample["value"] == {"_ros_type": name, "_undecoded": True, **preview}
        assert reason in note


async def test_a_message_of_too_many_parts_is_refused(operator):
    claimed, held = (bytes(Cdr("<").numbers("I", count)) for count in (2**32 - 1, 500_000))
    key = ros("a", "geometry_msgs/Polygon")
    answer = await operator.hearing([(key, claimed), (key, held + bytes(12 * 500_000))])
    assert [sample["value"]["_undecoded"] for sample in answer["samples"]] == [True, True]
    assert "length 4294967295" in answer["notes"][0] and "more than 500000" in answer["notes"][1]


async def test_a_type_with_vast_fixed_arrays_is_refused(operator):
    answer = await operator.hearing([(ros("a", "lab_msgs/Vast"), image("<", 2, 2))])
    assert "more than 4096 strings or messages" in answer["notes"][0]


async def test_a_payload_truncated_anywhere_is_undecoded(operator):
    whole = image(">", 2, 2)
    starts = [whole[:end] for end in range(len(whole))]
    values = await operator.values(ros("camera", "sensor_msgs/Image"), *starts)
    assert [value["_undecoded"] and value["_bytes"] for value in values] == [*range(len(whole))]


async def test_a_peppy_topic_is_decoded_through_its_contract(operator, net):
    with rig_provider(Network((net.endpoint,))):
        [pose] = (await operator.call("subscribe", key="**/pose", max_samples=1))["samples"]
        [frame] = (await operator.call("subscribe", key="**/frames", max_samples=1))["samples"]
    value = {"stamp": "1970-01-01T00:00:00.000000000Z", "x": 0.5}
    assert pose == {"key": RIG_TOPIC + "pose", "ros_type": None, "kind": "Put", "value": value}
    pixels = {"_cut": True, "_bytes": 64 * 48, "_hex": "00" * 48}
    assert frame["value"] == {"serial": "1", "pixels": pixels, "format": "mono8", "w": 64, "h": 48}


async def test_a_peppy_topic_that_cannot_be_decoded(operator):
    payload = Codec(RIG.topics["note"].message).encode({"text": "hi"})
    elsewhere = RIG_TOPIC.replace("rig", "unheard_of")
    keys = [RIG_TOPIC + "note", RIG_TOPIC + "absent", elsewhere + "note"]
    answer = await operator.hearing([(key, payload[:-8]) for key in keys])
    marks = [next(iter(sample["value"])) for sample in answer["samples"]]
    assert marks == ["_undecoded", "_undecoded", "_binary"]
    short, absent = answer["notes"]
    assert "not a message of its format" in short and "declares no topic `absent`" in absent


async def test_large_values_are_cut_and_say_so(operator):
    grid, deep = [[0] * 256] * 256, "[" * 40 + "]" * 40
    fields = {f"k{number}": 0 for number in range(300)}
    payloads = "é" * 70_000, json.dumps(grid), json.dumps(fields), deep, "[" * 60_000
    text, rows, wide, deep, too_deep = await operator.values("a", *payloads)
    assert text == {"_cut": True, "_length": 70_000, "_text": "é" * 65_536}
    row = {"_cut": True, "_length": 256, "_items": [0] * 64}
    assert rows == {"_cut": True, "_length": 256, "_items": [row] * 64}
    assert (wide["_length"], len(wide["_items"])) == (300, 256)
    assert json.dumps(deep) == "[" * 32 + '{"_cut": true}' + "]" * 32
    assert too_deep == "[" * 60_000


async def test_a_whole_answer_is_cut_and_says_so(operator, net):
    net.queryable(
        "a", lambda query: [query.reply("a", json.dumps(["é" * 50] * 200)) for _ in range(99)]
    )
    text = await operator.text("get", selector="a")
    answer = json.loads(text)
    assert 2**20 - 30_000 < len(text.encode()) <= 2**20
    assert answer["truncated"] and answer["count"] == len(answer["replies"]) < 99
    assert answer["notes"] == ["the answer is cut at its limit of 1048576 bytes"]


async def test_the_options_restrict_tools_keys_and_routers(net):
    def answer(query):
        for key in ("open/a", "secret/a"):
            query.reply(key, "x")

    net.queryable("open/a", answer)
    net.token("MP", ros("secret", "a/B"))
    with socket.create_server(("127.0.0.1", 0)) as other:
        forbidden = f"tcp/127.0.0.1:{other.getsockname()[1]}"
        options = ("--read-only", "--allow-key", "open/**", "--allow-router", net.endpoint)
        async with official_client(*options, ZENOH_CONNECT=forbidden) as client:
            operator = Operator(client, net)
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == [name for name in TOOLS if name != "zenoh_put"]
            with pytest.raises(Exception, match="unknown tool"):
                await operator.call("put", key="open/a", value="x")

            for arguments in ({}, {"connect": forbidden}, {"connect": f"{net.endpoint}#iface=lo"}):
                assert "is not allowed" in await Operator(client).failure("info", **arguments)
            for key in ("secret/a", "**", "*/a", "open$*/a", "@/*/router"):
                assert "`open/**`" in await operator.failure("subscribe", key=key)
                assert "is not allowed" in await operator.failure("get", selector=f"{key}?open/a")
            assert "is not allowed" in await operator.failure("list_keys")

            replies = (await operator.call("get", selector="open/a?_anyke"))["replies"]
            assert [reply["key"] for reply in replies] == ["open/a"]
            assert (await operator.call("list_keys", key="open/*", duration_secs=1))["keys"] == []
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


async def test_a_ros_topic_is_allowed_by_its_name_and_nothing_else_below_it(net):
    topic = ros("ready", "std_msgs/Bool")
    samples = [("0/ready/a::dds_::b/secret", "no"), (topic, b"\0\1\0\0\1")]
    async with official_client("--allow-key", "0/ready") as client:
        answer = await Operator(client, net).hearing(samples, key="0/ready", max_samples=1)
    assert [(each["key"], each["value"]) for each in answer["samples"]] == [
        ("0/ready", {"data": True})
    ]


@pytest.mark.parametrize(("keys", "length", "counted"), [(20_001, 8, 20_000), (300, 2**15, 256)])
def test_a_listing_stops_counting_at_its_limits(keys, length, counted):
    counts = KeyCounts()
    for number in [*range(keys), 0]:
        counts.add(f"{number:0{length}}", 1)
    entries = counts.entries()
    assert (counts.overflowed, len(entries), entries[0]["samples"]) == (True, counted, 2)


def test_a_put_is_held_to_the_allowed_keys_and_the_sizes_can_be_set(net):
    heard = net.router.declare_subscriber("**")
    net.queryable("open/a", lambda query: [query.reply("open/a", "[1, 2, 3]") for _ in range(99)])
    with bare_server("--allow-key", "open/*", "--max-items", 2, "--max-answer-bytes", 4096) as s:
        for key in ("closed/a", "**"):
            s.send("put", key=key, value="no", connect=net.endpoint)
            assert "is not allowed" in s.receive()["message"]
        s.send("put", key="open/a", value="yes", connect=net.endpoint)
        assert s.receive()["ok"] and heard.recv().payload.to_string() == "yes"
        s.send("get", selector="open/a", connect=net.endpoint)
        answer = s.receive()
    assert answer["replies"][0]["value"]["_items"] == [1, 2] and "4096" in answer["notes"][0]


async def test_the_default_router_is_the_last_resort(nowhere):
    """The refusal names the router that it would have used, and so nothing connects there."""
    async with official_client("--allow-router", nowhere, ZENOH_CONNECT="") as client:
        assert "`tcp/localhost:7447` is not allowed" in await Operator(client).failure("info")


def test_nothing_is_contacted_or_loaded_before_a_call_needs_it(net):
    environment = os.environ | {
        "ZENOH_CONNECT": net.endpoint,
        "RUST_LOG": "zenoh=info,zenoh_mcp=debug",
    }
    with bare_server(env=environment) as server:
        server.send("absent")
        assert server.receive()["code"] == -32602 and not net.visitors()
        server.send("info")
        assert server.receive()["endpoint"] == net.endpoint
        if sys.platform == "linux":
            assert "numpy" not in Path(f"/proc/{server.pid}/maps").read_text()
        rest, log = server.communicate()
    assert rest == "" and "zenoh_info at" in log and "Using ZID" in log


def test_a_contract_comes_from_the_caches_as_they_are_at_the_call(net, tmp_path):
    payload = Codec(RIG.topics["note"].message).encode({"text": "hi"})
    net.queryable("**", lambda query: query.reply(RIG_TOPIC + "note", payload))
    with bare_server() as server:
        server.send("get", selector="**", connect=net.endpoint)
        assert server.receive()["replies"][0]["value"]["_binary"]
        listed(hub(tmp_path / "hub"))
        assert peppy("repo", "refresh").returncode == 0
        server.send("get", selector="**", connect=net.endpoint)
        assert server.receive()["replies"][0]["value"] == {"text": "hi"}


@pytest.mark.parametrize("distribution", ["humble", "jazzy", "lyrical"])
def test_every_standard_type_decodes(net, distribution):
    store = get_typestore(Stores(f"ros2_{distribution}"))

    def zero(node, detail):
        match node.name:
            case "NAME":
                return store.types[detail](*(zero(*kind) for _, kind in store.fielddefs[detail][1]))
            case "BASE":
                return "" if detail[0] == "string" else 0
        (node, item), length = detail[0], detail[1] if node.name == "ARRAY" else 1
        if node.name == "NAME" or item[0] == "string":
            return [zero(node, item)] * length
        return numpy.zeros(length, {"char": "uint8"}.get(item[0], item[0]))

    def answer(query):
        for name in store.types:
            type_hash = NO_HASH if distribution == "humble" else store.hash_rihs01(name)
            key = ros("a", name.replace("/msg/", "/"), type_hash)
            query.reply(key, bytes(store.serialize_cdr(zero(Nodetype.NAME, name), name)))

    net.queryable("0/**", answer)
    with bare_server() as server:
        server.send("get", selector="0/**", timeout_ms=30_000, connect=net.endpoint)
        answer = server.receive()
    assert answer["count"] == len(store.types) >= 150
    for (_, fields), reply in zip(
        map(store.fielddefs.get, store.types), answer["replies"], strict=True
    ):
        assert [*reply["value"]] == [name for name, _ in fields if "needs_at_least" not in name]


def flooded(net, key, payload, samples):
    """The answer, and the most memory that the server took for it."""
    with bare_server() as server:
        server.send("subscribe", duration_secs=30, max_samples=samples, connect=net.endpoint)
        publisher, process, peak = net.publisher(key), psutil.Process(server.pid), 0
        while net.visitors():
            publisher.put(payload)
            peak = max(peak, process.memory_info().rss)
        return server.receive(), peak


def test_a_flood_of_frames_stays_within_bounded_memory(net):
    answer, peak = flooded(net, ros("camera", "sensor_msgs/Image"), image("<", 1920, 1080), 100)
    assert answer["count"] == 100 and answer["samples"][-1]["value"]["width"] == 1920
    assert peak < 300 * 2**20  # The frames take 620 MB.


def test_a_flood_that_outruns_decoding_is_dropped_and_counted(net):
    cloud = Cdr("<").header().numbers("I", 50_000).numbers("f", *[0] * 150_000).numbers("I", 1)
    payload = bytes(cloud.string("padding").numbers("I", 2**21)) + bytes(2**23)
    answer, peak = flooded(net, ros("cloud", "sensor_msgs/PointCloud"), payload, 20)
    assert answer["samples"][-1]["value"]["points"]["_length"] == 50_000
    assert "faster than they could be decoded" in answer["notes"][0] and peak < 300 * 2**20


@pytest.mark.parametrize("ending", ["input", "signal"])
def test_it_exits_during_a_long_call_and_one_to_a_mute_router(net, ending):
    with socket.create_server(("127.0.0.1", 0)) as mute, bare_server() as server:
        server.send("info", 1, connect=f"tcp/127.0.0.1:{mute.getsockname()[1]}")
        server.send("subscribe", 2, duration_secs=30, connect=net.endpoint)
        net.publisher("a")
        server.stdin.close() if ending == "input" else server.send_signal(signal.SIGTERM)
        assert [server.receive()["message"] for _ in "12"] == ["the server is shutting down"] * 2
        assert (server.wait(20), server.stderr.read()) == (0, "")


def test_calls_past_the_limit_are_refused(net):
    with bare_server() as server:
        for number in range(33):
            server.send("list_keys", number, duration_secs=30, connect=net.endpoint)
        assert server.receive()["message"] == "the limit of 32 calls in flight is reached"


def test_bad_options_are_wrong_usage(tmp_path):
    for option, value, words in [
        ("--allow-key", "a//b", "empty chunks"),
        ("--allow-router", "robot:7447", "<protocol>/<address>"),
        ("--msg-dir", tmp_path, "holds no .msg file"),
    ]:
        done = peppy("zenoh", "mcp", option, value, input="")
        assert done.returncode == 2 and words in done.stderr


def test_the_longest_times_are_clamped(nowhere):
    """The log has what an operation is given. Other tests show that it keeps to that."""
    with bare_server(env=os.environ | {"RUST_LOG": "zenoh_mcp=debug"}) as server:
        server.send("get", selector="a", timeout_ms=10**12)
        assert "'timeout_ms': 30000}" in server.stderr.readline()
        server.send("list_keys", 2, duration_secs=10**9)
        assert "'duration_secs': 30}" in server.stderr.readline()


async def test_a_panic_of_zenoh_is_answered(net):
    def work(*_):
        raise BaseException("poisoned")  # A real one could spoil Zenoh for the other tests.

    with pytest.raises(ToolFailed, match=r"Zenoh failed .* poisoned"):
        await asyncio.wait_for(in_session(net.endpoint, work), 20)


async def test_a_cancel_drops_what_waits_to_be_decoded(net):
    filled, cancelled, read = threading.Event(), threading.Event(), Future()

    def work(_, inbox):
        inbox.add_error(SimpleNamespace(payload=zenoh.ZBytes("late")))
        filled.set()
        cancelled.wait(20)
        read.set_result([*inbox.read(20)])

    call = asyncio.create_task(in_session(net.endpoint, work))
    await asyncio.to_thread(filled.wait, 20)
    call.cancel()
    await asyncio.wait([call])
    cancelled.set()
    assert read.result(20) == []
