"""Audit events, their file, and `call_record`."""

import asyncio
import json
import os

import pytest

from peppy_mcp_server import AuditLog
from peppy_wire import Ending, Refused
from support.client import PREFIX, REVISION, RpcError, envelope, eventually
from support.documents import bench, check
from support.hosts import ACCEPT, OLDER
from support.stacks import until

RECORD = {"tool": "rig.history", "description": "The last calls.", "keep": 3}


def steps(events):
    return [(event["event"], event["outcome"]) for event in events]


async def test_a_call_is_one_event_that_says_who_what_and_how_long(client, rig, clock, events):
    rig.response = asyncio.Future()
    body, headers = envelope("tools/call", name="rig.speed", arguments={"speed": 1, "ramp": 2})
    body["params"]["_meta"][PREFIX + "clientInfo"] = {"name": "tests", "version": "1", "x": "y"}
    call = asyncio.create_task(client.post(body, headers))
    await eventually(lambda: rig.calls)
    clock.advance(12)
    rig.response.set_result({"speed": 1})
    await call
    [event] = events
    assert event.pop("time").endswith("Z") and event.pop("address").startswith("127.0.0.1:")
    assert event == {
        "event": "call",
        "endpoint": "/bench/v1/mcp",
        "transport": "http",
        "client": "tests 1",
        "call": 1,
        "tool": "rig.speed",
        "arguments": {"speed": 1, "ramp": 2},
        "outcome": "completed",
        "duration_ms": 12,
    }


async def test_each_refusal_and_failure_is_named(client, rig, events):
    with pytest.raises(RpcError):
        await client.call("secret_service")
    with pytest.raises(RpcError):
        await client.request("tools/call", name="rig.go", capabilities={})
    await client.call("rig.speed", speed=99)
    await client.post({}, {"origin": "http://evil.test"})
    rig.response = Refused("too hot")
    await client.call("rig.status")
    rig.response = asyncio.Future()
    call = asyncio.create_task(client.call("rig.status"))
    await eventually(lambda: len(rig.calls) == 2)
    call.cancel()
    await eventually(lambda: len(events) == 6)
    refusals = ["unknown_tool", "needs_tasks", "invalid_arguments", "forbidden"]
    calls = [("call", "provider_error"), ("call", "interrupted")]
    assert steps(events) == [*(("refusal", code) for code in refusals), *calls]
    assert "too hot" in events[4]["detail"]


async def test_a_web_page_cannot_flood_the_log(client, clock, events):
    for number in range(21):
        clock.advance(1000 * (number == 20))
        await client.post({}, {"origin": "http://evil.test"})
    assert len(events) == 6 and "and 15 earlier refusals" in events[-1]["detail"]


async def test_a_task_leaves_its_call_its_confirmation_and_its_ending(client, rig, events):
    task_id = await client.start("rig.close", label="a")
    for _ in range(2):
        await client.answer(task_id)
    rig.goals[0].end(Ending.COMPLETED, {})
    await client.answer(
        await client.start("rig.close", label="b"), {"confirmation": {"action": "decline"}}
    )
    assert steps(events) == [
        *[("call", "input_required"), ("confirmation", "confirmed"), ("task_end", "completed")],
        *[("call", "input_required"), ("confirmation", "declined"), ("task_end", "cancelled")],
    ]
    assert [event["call"] for event in events] == [1, 1, 1, 2, 2, 2]
    assert task_id not in json.dumps(events)


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize("revision", [REVISION, OLDER[0]])
async def test_an_action_inside_a_call_leaves_the_same(host_of, rig, events, transport, revision):
    host = await host_of(bench(), transport, revision, "tools")
    _, answer = await host.ask("rig.close", label="a")
    call = await answer(ACCEPT)
    (await eventually(lambda: rig.goals))[0].end(Ending.ABANDONED)
    await call
    assert steps(events) == [
        ("call", "input_required"),
        ("confirmation", "confirmed"),
        ("task_end", "failed"),
    ]
    assert {(event["tool"], event["transport"]) for event in events} == {("rig.close", transport)}
    assert events[0]["client"] == (None if host.modern else "tests 1")


async def test_bulk_is_summarised(client, events):
    await client.call("rig.keep", blob="A" * 10**6, serial="7", at="2026-01-01T00:00:00Z")
    assert events[0]["arguments"]["blob"].endswith("... (1000000 characters)")
    assert events[0]["arguments"]["serial"] == "7"
    deep = json.loads("[" * 200 + "]" * 200)
    wide = {f"{n}{'k' * 999}": [["v" * 999] * 40] * 2 for n in range(40)}
    await client.call("rig.keep", values=list(range(10**5)), deep=deep, **wide)
    assert events[1]["arguments"]["values"][-2:] == [31, "... 99968 more"]
    assert all(len(json.dumps(event)) < 20_000 for event in events)


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="ascii").splitlines()]


def test_the_file_keeps_text_on_its_line_and_is_appended_to(tmp_path):
    event = {"tool": 'a\n{"forged": 1}\x1b[2J\u2028\x9b'}
    for _ in range(2):
        with AuditLog(tmp_path / "log") as log:
            log(event)
    assert until(lambda: lines_of(tmp_path / "log") == [event, event])


def test_a_full_file_moves_aside(tmp_path, monkeypatch):
    monkeypatch.setattr("peppy_mcp_server._audit_log.MAX_BYTES", 100)
    with AuditLog(tmp_path / "log") as log:
        log({"text": "a" * 100})
        until((tmp_path / "log.1").exists)
        log({"text": "b"})
        until(lambda: (tmp_path / "log").exists() and lines_of(tmp_path / "log") == [{"text": "b"}])
    assert len(lines_of(tmp_path / "log.1")) == 1


def test_events_that_could_not_be_written_are_counted(tmp_path, caplog):
    path = tmp_path / "log"
    with AuditLog(path) as log:
        path.unlink()
        path.mkdir()
        log({"n": 1})
        until(lambda: "cannot write the audit log" in caplog.text)
        os.rmdir(path)
        log({"n": 2})
        until(lambda: path.exists() and lines_of(path))
    gap, written = lines_of(path)
    assert (gap["event"], gap["count"], written) == ("lost", 1, {"n": 2})


async def test_the_record_lists_the_last_calls_that_could_change_something(connect, rig):
    client, other = await connect(
        *(bench({"call_record": RECORD, "manifest.tag": t}) for t in "ab")
    )

    async def listed(endpoint=client):
        calls = (await endpoint.call("rig.history"))["structuredContent"]["calls"]
        return [(call["tool"], call["arguments"], call["outcome"]) for call in calls]

    rig.response = {"speed": 1, "text": "", "level": 0.0}
    for speed in (1, 2, 3, 99):
        await client.call("rig.speed", speed=speed, ramp=0)
    await client.call("rig.status")
    await client.start("rig.go", label="a")
    speeds = [("rig.speed", {"speed": speed, "ramp": 0}, "completed") for speed in (3, 2)]
    assert await listed() == [("rig.go", {"label": "a"}, "working"), *speeds]
    rig.goals[0].end(Ending.REJECTED, None, "busy")
    assert (await listed())[0] == ("rig.go", {"label": "a"}, "failed")
    assert await listed(other) == []


async def test_the_record_is_a_read_only_tool_in_the_catalog_and_in_both_profiles(connect):
    catalog = bench({"call_record": RECORD})
    assert catalog.to_json()["call_record"] == RECORD
    client = await connect(catalog, profile="tools")
    tool = (await client.request("tools/list"))["tools"][-1]
    assert (tool["name"], tool["annotations"]["readOnlyHint"]) == ("rig_history", True)
    assert (await client.call("rig_history"))["structuredContent"] == {"calls": []}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        *(({"keep": keep}, "invalid-value") for keep in (0, 1001, 1.5, "3")),
        ({"tool": "rig.go"}, "public-name-claimed-twice"),
        ({"tool": "rig_go"}, "unportable-name"),
        ({"size": 1}, "unknown-key"),
    ],
)
def test_a_mistake_in_the_record_is_told_once(change, rule):
    assert [v.rule for v in check({"call_record": RECORD | change}).violations] == [rule]
