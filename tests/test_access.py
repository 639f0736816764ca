"""The bearer token, middleware, and the caps on what requests may hold."""

import asyncio
import json
import os
from itertools import product

import httpx2
import pytest

from peppy_stack import StackError, configured_token
from peppy_wire import Ending, Refused
from support.client import REVISION, Client, RpcError, envelope, error_of, eventually
from support.documents import bench
from support.hosts import ACCEPT, OLDER
from support.processes import free_port, peppy, serving
from support.stacks import LAUNCHER, robot, started_under, url

TOKEN = "s3cret-t0ken"
SHOWN = {"authorization": f"Bearer {TOKEN}"}
POSE = "peppy://resource/rig.pose"


@pytest.mark.parametrize(
    "shown",
    [None, "", "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN],
)
async def test_without_the_token_nothing_is_told(connect, rig, events, shown):
    client = await connect(bench(), token=TOKEN)
    body, headers = envelope("tools/call", name="rig.go", arguments={"label": "a"})
    headers |= {} if shown is None else {"authorization": shown}
    for verb, path in product(["POST", "GET", "DELETE"], [client.url, f"{client.url}/absent"]):
        response = await client.http.request(verb, path, json=body, headers=headers)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert rig.goals == [] and [event["outcome"] for event in events] == ["unauthorized"] * 3
    assert (await client.post(body, headers | {"authorization": f"bearer  {TOKEN}"})).is_success
    assert TOKEN[:-1] not in json.dumps(events)


@pytest.mark.parametrize("saved", [f"{TOKEN}\n", f"\ufeff{TOKEN}\r\n", f" {TOKEN}"])
def test_a_token_file_as_people_save_it(tmp_path, monkeypatch, saved):
    (tmp_path / "token").write_bytes(saved.encode())
    assert configured_token() is None and configured_token(tmp_path / "token") == TOKEN
    monkeypatch.setenv("PEPPY_MCP_TOKEN_FILE", str(tmp_path / "token"))
    assert configured_token() == TOKEN


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"PEPPY_MCP_TOKEN": ""}, "PEPPY_MCP_TOKEN is empty"),
        ({"PEPPY_MCP_TOKEN": f"Bearer {TOKEN}"}, "one word"),
        ({"PEPPY_MCP_TOKEN_FILE": os.devnull}, "is empty"),
        ({"PEPPY_MCP_TOKEN_FILE": "/dev/zero"}, "one word"),
        ({"PEPPY_MCP_TOKEN_FILE": ""}, "cannot read"),
        ({"PEPPY_MCP_TOKEN_FILE": "a", "PEPPY_MCP_TOKEN": TOKEN}, "not both"),
    ],
)
def test_a_token_that_is_set_but_unusable_never_means_none(monkeypatch, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(StackError, match=words) as caught:
        configured_token()
    assert TOKEN not in str(caught.value)


async def assert_guarded(address):
    async with Client(address) as client:
        assert (await client.post(*envelope("tools/list"))).status_code == 401
        client.http.headers.update(SHOWN)
        assert "structuredContent" in await client.call("front_camera.info")


async def test_the_command_takes_a_token_and_writes_an_audit_log(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    with serving("demo", "--token-file", "token", "--audit-log", "log", cwd=tmp_path) as demo:
        await assert_guarded(demo.url)
        demo.terminate()
        assert TOKEN not in demo.banner + "".join(demo.communicate())
    lines = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(line)["outcome"] for line in lines] == ["unauthorized", "completed"]
    assert (tmp_path / "log").stat().st_mode & 0o077 == 0

    done = peppy("demo", "--port", 0, "--audit-log", tmp_path)
    assert done.returncode == 1 and "cannot write the audit log" in done.stderr


async def test_a_launched_server_takes_the_token_and_audits_by_default(machine, tmp_path):
    port, machine.env["PEPPY_MCP_TOKEN"] = free_port(), TOKEN
    machine.ok("stack", "launch", LAUNCHER, "--contracts", robot(tmp_path / "hub", port))
    await assert_guarded(url(port))
    nodes = {each["pid"]: name for name, each in machine.instances().items()}
    told = [p.pid for p in started_under(machine.events) if "PEPPY_MCP_TOKEN" in p.environ()]
    assert [nodes[pid] for pid in told if pid in nodes] == ["mcp_server"]
    machine.ok("stack", "stop")
    assert len((machine.own / "instances/mcp_server/audit.jsonl").read_text().splitlines()) == 2
    files = [path for path in machine.home.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)


async def test_a_daemon_that_runs_already_takes_the_token_of_a_launch(machine, tmp_path):
    port = free_port()
    launch = ("stack", "launch", LAUNCHER, "--contracts", robot(tmp_path / "hub", port))
    (tmp_path / "token").write_text(TOKEN)
    with machine.daemon():
        machine.env["PEPPY_MCP_TOKEN_FILE"] = "token"
        assert "cannot read the token file" in machine.fails(*launch)
        machine.ok(*launch, cwd=tmp_path)
        await assert_guarded(url(port))


@pytest.mark.parametrize(
    "way", list(product(["http", "stdio"], [REVISION, OLDER[0], None], ["full", "tools"])), ids=str
)
async def test_middleware_stands_before_every_call_and_read(host_of, rig, way):
    seen = []

    async def middleware(call):
        seen.append(call)
        if call.arguments.get("speed") != 1:
            raise Refused("not today")

    host = await host_of(bench(), *way, middleware=middleware)
    if host.transport == "http":
        host.headers |= SHOWN
    rig.response = {"speed": 1}
    assert "isError" not in await host.call("rig.speed", speed=1, ramp=0)
    assert (seen[0].endpoint, seen[0].tool, seen[0].transport) == (
        "/bench/v1/mcp",
        "rig.speed",
        way[0],
    )
    assert seen[0].authorization == (SHOWN["authorization"] if way[0] == "http" else None)
    assert TOKEN not in repr(seen[0])

    calls = [("rig.speed", {"speed": 2, "ramp": 0})]
    if host.profile == "tools":
        calls += [("rig.go", {"label": "a"}), ("rig.close", {"label": "a"}), ("rig.pose", {})]
    for tool, arguments in calls:
        result = await host.call(tool, **arguments)
        assert error_of(result) == ("refused", "refused: not today; nothing was sent")
    await rig.publish("pose", {"stamp": 0, "x": 1.0})
    with pytest.raises(RpcError, match="not today"):
        await host.request("resources/read", uri=POSE)
    assert (seen[-1].tool, seen[-1].is_read, len(rig.calls), rig.goals) == ("rig.pose", True, 1, [])


@pytest.mark.parametrize("middleware", [lambda call: 1 / 0, lambda call: False])
async def test_middleware_that_fails_or_returns_a_verdict_refuses(connect, rig, caplog, middleware):
    client = await connect(bench(), middleware=middleware)
    code, text = error_of(await client.call("rig.go", label="a"))
    assert (code, rig.goals) == ("refused", []) and "division" not in text
    assert "the middleware failed on `rig.go`" in caplog.text


async def test_middleware_neither_changes_a_call_nor_gets_its_credentials_logged(connect, caplog):
    def middleware(call):
        if call.arguments.pop("label") == "b":
            raise KeyError(call.authorization)

    client = await connect(bench(), middleware=middleware)
    client.http.headers.update(SHOWN)
    task = await client.task(await client.start("rig.close", label="a"))
    assert '{"label":"a"}' in task["inputRequests"]["confirmation"]["params"]["message"]
    await client.call("rig.close", label="b")
    assert "KeyError" in caplog.text and TOKEN not in caplog.text


async def test_a_call_that_waits_in_middleware_does_not_start_during_shutdown(connect, rig):
    entered, release = asyncio.Event(), asyncio.Event()

    async def middleware(_):
        entered.set()
        await release.wait()

    client = await connect(bench(), middleware=middleware)
    call = asyncio.create_task(client.call("rig.go", label="a"))
    await entered.wait()
    await client.endpoint.close()
    release.set()
    assert (error_of(await call)[0], rig.goals) == ("shutting_down", [])


async def test_an_identical_safety_sensitive_call_is_refused_in_either_profile(connect, rig, clock):
    client = await connect(bench({"rig.actions.0.safety_sensitive": True}))
    task_id = await client.start("rig.go", label="a")
    clock.advance(61000)
    assert "may still be moving" in (await client.task(task_id))["statusMessage"]
    async with Client(f"{client.url}?profile=tools") as other:
        assert error_of(await other.call("rig_go", label="a"))[0] == "duplicate"
    await client.start("rig.go", label="b")
    rig.goals[0].end(Ending.CANCELLED, {"travelled": 0.0})
    await client.start("rig.go", label="a")
    for _ in range(2):  # A person confirms each of these.
        await client.answer(await client.start("rig.close", label="a"), {"confirmation": ACCEPT})
    assert [goal.request["label"] for goal in rig.goals] == ["a", "b", "a", "a", "a"]


async def raw(client, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(client.url).port)
    writer.write(b"POST /bench/v1/mcp HTTP/1.1\r\nhost: localhost\r\n" + data)
    return reader, writer


@pytest.mark.parametrize("end", [b"", b"\r\n\r\n"])
async def test_headers_past_the_limit_are_refused_whether_or_not_they_end(client, end):
    reader, writer = await raw(client, b"x: " + b"a" * 70_000 + end)
    assert await reader.readuntil(b"limit of 64 KiB")
    writer.close()


async def test_large_bodies_share_a_cap_that_small_ones_do_not_need(client, monkeypatch):
    monkeypatch.setattr("peppy_mcp_server._limits.MAX_HELD_BYTES", 300_000)
    body, headers = envelope("tools/list", padding="a" * 100_000)

    async def status_is(status):
        return (await client.post(body, headers)).status_code == status

    _, stalled = await raw(client, b"content-length: 900000\r\n\r\n" + b" " * 250_000)
    await asyncio.sleep(0.1)  # Else the next request might be the one that holds the room.
    await eventually(lambda: status_is(503))
    assert await client.request("tools/list")
    stalled.close()
    await eventually(lambda: status_is(200))


async def test_a_request_that_stalls_is_given_up_on_but_not_one_that_waits(client, monkeypatch):
    monkeypatch.setattr("peppy_mcp_server._connection._SILENCE_SECS", 0.5)
    async with client.listen() as stream:
        await anext(stream)
        silent = await asyncio.open_connection("127.0.0.1", httpx2.URL(client.url).port)
        begun = [await raw(client, part) for part in (b"x", b"content-length: 9\r\n\r\n{")]
        for reader, writer in (silent, *begun):
            assert await reader.read() == b""
            writer.close()
        await client.endpoint.close()
        assert "result" in await anext(stream)


async def test_an_idle_connection_is_closed_but_not_one_that_waits(client, monkeypatch):
    monkeypatch.setattr("peppy_mcp_server._connection._SILENCE_SECS", 0.5)
    monkeypatch.setattr("peppy_mcp_server._connection._IDLE_SECS", 0.5)
    async with client.listen() as stream:
        await anext(stream)
        reader, writer = await raw(client, b"content-length: 2\r\n\r\n{}")
        assert (await reader.read()).endswith(b'\\"2.0\\""}}')
        writer.close()
        await client.endpoint.close()
        assert "result" in await anext(stream)


async def test_requests_count_by_what_they_take_in_memory(client, monkeypatch):
    body, headers = envelope("tools/list", padding=[[]] * 750_000)
    response = await client.post(body, headers)
    assert response.status_code == 413 and "commas and brackets" in response.text

    monkeypatch.setattr("peppy_mcp_server._limits.MAX_HELD_BYTES", 200_000)
    body, headers = envelope("tools/list", padding=[[]] * 1000)
    async with client.listen(padding=[[]] * 1000) as stream:
        await anext(stream)
        assert (await client.post(body, headers)).status_code == 503
        assert await client.request("tools/list")


async def test_who_has_not_read_for_longest_makes_room(client, monkeypatch):
    monkeypatch.setattr("peppy_mcp_server._connection.MAX_HELD_BYTES", 12 * 10**6)
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "x" * 15 * 10**6}).encode()
    readers = []
    for _ in range(2):
        readers.append(await raw(client, b"content-length: %d\r\n\r\n%b" % (len(body), body)))
        await readers[-1][0].readuntil(b"unknown method")
    assert await readers[1][0].readexactly(15 * 10**6)
    with pytest.raises((asyncio.IncompleteReadError, ConnectionError)):
        await readers[0][0].readexactly(15 * 10**6)
    for _, writer in readers:
        writer.close()


async def test_live_tasks_hold_arguments_under_a_cap(client, monkeypatch):
    monkeypatch.setattr("peppy_mcp_server._limits.MAX_HELD_BYTES", 300_000)
    task_id = await client.start("rig.close", label="a" * 100_000)
    assert error_of(await client.call("rig.close", label="b" * 100_000))[0] == "busy"
    assert await client.start("rig.close", label="small")
    await client.cancel(task_id)
    assert await client.start("rig.close", label="b" * 100_000)


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENDED_TASKS", 2), ("MAX_HELD_BYTES", 300)])
async def test_the_oldest_ended_tasks_make_room(client, clock, monkeypatch, limit, value):
    monkeypatch.setattr(f"peppy_mcp_server._task_table.{limit}", value)
    live, *ended = [await client.start("rig.close", label="a") for _ in range(4)]
    for task_id in ended:
        await client.cancel(task_id)
    with pytest.raises(RpcError, match="unknown task"):
        await client.task(ended[0])
    assert [await client.task(task_id) for task_id in (live, *ended[1:])]
    clock.advance(10**6)  # Its timer went with it.
