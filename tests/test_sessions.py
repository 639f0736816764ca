"""The revisions that open with `initialize`, over HTTP: handshakes, sessions and batches."""

import asyncio
import json

import httpx2
import pytest

from support.client import REVISION, RpcError, envelope, error_of, eventually
from support.documents import bench
from support.hosts import ACCEPT, OLDER

POSE = "peppy://resource/rig.pose"
HOUR = 3_600_000


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def initialize(revision=OLDER[0]):
    return message("initialize", protocolVersion=revision, capabilities={})


@pytest.fixture
async def host(host_of):
    return await host_of(bench(), "http", OLDER[0], "tools")


@pytest.mark.parametrize(
    ("wanted", "served"), [*zip(OLDER, OLDER, strict=True), (REVISION, OLDER[0]), ("1", OLDER[0])]
)
async def test_initialize_echoes_a_served_revision_or_offers_the_newest(client, wanted, served):
    response = await client.post(initialize(wanted), {})
    title = {"title": "Test bench"} if served in OLDER[:2] else {}
    assert response.json()["result"] == {
        "protocolVersion": served,
        "serverInfo": {"name": "bench", "version": "v1", **title},
        "capabilities": {"tools": {}, "resources": {"subscribe": True}},
        "instructions": "Look before you move.",
    }
    assert len(response.headers["mcp-session-id"]) >= 32


@pytest.mark.parametrize("revision", OLDER)
async def test_a_tool_is_listed_with_the_keys_of_the_revision(host_of, revision):
    host = await host_of(bench(), "http", revision, "full")
    del host.headers["mcp-protocol-version"]  # The session remembers it.
    keys = ["name", "description", "inputSchema", "outputSchema", "annotations"]
    lacks = {OLDER[2]: ["outputSchema"], OLDER[3]: keys[3:]}.get(revision, [])
    assert [*(await host.request("tools/list"))["tools"][0]] == [k for k in keys if k not in lacks]


async def test_the_hints_of_the_tools_profile(host):
    hints = {t["name"]: t["annotations"] for t in (await host.request("tools/list"))["tools"]}
    reads = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True}
    assert hints["rig_status"] == hints["rig_pose"] == reads
    assert hints["rig_speed"] == hints["rig_go"] == {"readOnlyHint": False}
    assert hints["rig_close"] == {"readOnlyHint": False, "destructiveHint": True}


async def test_a_host_may_try_discovery_and_then_initialize(client):
    body, headers = envelope("server/discover")
    assert (await client.post(body, headers)).json()["result"]["supportedVersions"] == [REVISION]
    for kept in ({}, {"mcp-protocol-version": REVISION}):
        session = (await client.post(initialize(), kept)).headers["mcp-session-id"]
        assert (await client.post(message("ping"), {"mcp-session-id": session})).json()[
            "result"
        ] == {}


async def test_a_request_with_no_handshake_keeps_no_session(client):
    response = await client.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, {})
    assert response.json()["result"]["tools"] and "mcp-session-id" not in response.headers
    response = await client.post(message("resources/subscribe", uri=POSE), {})
    assert response.status_code == 400 and "initialize" in response.text


@pytest.mark.parametrize(
    ("headers", "status", "code"),
    [
        ({"mcp-protocol-version": "2020-01-01"}, 400, -32600),
        ({"mcp-protocol-version": REVISION}, 400, -32602),
        ({"mcp-session-id": "unknown"}, 404, -32600),
        ({"mcp-name": "rig.status"}, 400, -32600),
        ({"mcp-method": "tools/list"}, 400, -32600),
    ],
)
async def test_headers_are_optional_but_must_be_true(client, rig, headers, status, code):
    call = message("tools/call", name="rig.speed", arguments={"speed": 1, "ramp": 1})
    response = await client.post(call, headers)
    assert (response.status_code, response.json()["error"]["code"], rig.calls) == (status, code, [])


@pytest.mark.parametrize("method", ["tasks/get", "subscriptions/listen", "prompts/list"])
async def test_an_unknown_method_does_not_look_like_an_ended_session(host, method):
    with pytest.raises(RpcError) as caught:
        await host.request(method)
    assert (caught.value.status, caught.value.code) == (200, -32601)


async def test_deleting_a_session_cancels_its_goal_and_ends_its_stream(host, rig):
    host.call("rig.go", label="a")
    await eventually(lambda: rig.goals)
    async with host.http.stream("GET", host.url, headers=host.headers) as updates:
        assert (await host.http.delete(host.url, headers=host.headers)).status_code == 200
        assert await updates.aread() == b""
    assert rig.goals[0].cancels == 1
    for verb in ("POST", "GET", "DELETE"):
        response = await host.http.request(
            verb, host.url, json=message("ping"), headers=host.headers
        )
        assert response.status_code == 404


async def test_an_update_goes_on_one_stream_until_unsubscribed(host, rig, clock):
    await host.subscribe(POSE)
    await host.subscribe("peppy://resource/rig.note")  # Opens a second stream.
    await rig.publish("pose", {"stamp": 0, "x": 1.0})
    assert (await host.next("notifications/resources/updated"))["params"] == {"uri": POSE}
    await host.request("resources/unsubscribe", uri=POSE)
    clock.advance(1000)
    await rig.publish("pose", {"stamp": 0, "x": 2.0})
    await rig.publish("note", {"text": "a"})
    assert "note" in (await host.next("notifications/resources/updated"))["params"]["uri"]
    with pytest.raises(RpcError, match="unknown resource"):
        await host.request("resources/subscribe", uri="peppy://resource/secret_topic")


async def test_a_session_expires_only_when_idle(host, clock):
    async with host.http.stream("GET", host.url, headers=host.headers):
        clock.advance(2 * HOUR)
        assert await host.request("ping") == {}

    async def has_ended():
        clock.advance(HOUR + 1)
        response = await host.http.post(host.url, json=message("ping"), headers=host.headers)
        return response.status_code == 404

    assert await eventually(has_ended)


async def test_sessions_are_limited_and_idle_ones_make_room(client, clock, responses):
    for _ in range(1024):
        assert (await client.post(initialize(), {})).status_code == 200
    responses.clear()  # They are all alike, and slow to validate.
    response = await client.post(initialize(), {})
    assert response.status_code == 503 and "1024 sessions" in response.text
    assert await client.request("tools/list")
    clock.advance(HOUR + 1)
    assert (await client.post(initialize(), {})).status_code == 200


async def test_one_session_cannot_answer_or_cancel_for_another(host, rig):
    call = host.call("rig.close", label="a")
    question = await host.next("elicitation/create")
    own = host.headers.pop("mcp-session-id")
    await host.open()
    await host.tell(id=question["id"], result=ACCEPT)
    await host.cancel(call)
    host.headers["mcp-session-id"] = own
    await host.tell(id=question["id"], error={"code": -32603, "message": "no form"})
    assert "not confirmed" in error_of(await call)[1] and rig.goals == []


async def test_a_session_belongs_to_its_endpoint(connect):
    first, second = await connect(bench(), bench({"manifest.tag": "v2"}))
    session = (await first.post(initialize(), {})).headers["mcp-session-id"]
    assert (await second.post(message("ping"), {"mcp-session-id": session})).status_code == 404


async def test_a_cancel_that_overtakes_its_call_still_counts(host, rig):
    await host.tell(method="notifications/cancelled", params={"requestId": 2})
    assert error_of(await host.call("rig.go", label="a"))[0] == "cancelled" and rig.goals == []
    again = message("tools/call", 2, name="rig_speed", arguments={})  # It counts once.
    assert (
        "invalid_arguments"
        in (await host.http.post(host.url, json=again, headers=host.headers)).text
    )


@pytest.mark.parametrize(
    ("label", "pings"), [("a", 0), ("a", 1), ("a" * 70_000, 0)], ids=["plain", "pipelined", "large"]
)
async def test_no_pipelined_request_or_large_body_hides_a_disconnect(host, rig, label, pings):
    url = httpx2.URL(host.url)
    _, writer = await asyncio.open_connection(url.host, url.port)
    call = message("tools/call", name="rig_go", arguments={"label": label})
    for each in (call, *[message("ping")] * pings):
        body = json.dumps(each).encode()
        head = b"POST %b HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
        writer.write(head % (url.raw_path, len(body)))
        await asyncio.sleep(0.05)  # So that the server waits for the body.
        writer.write(body)
        await eventually(lambda: rig.goals)
    writer.close()
    assert await eventually(lambda: rig.goals[0].cancels)


async def test_cancelling_a_call_withdraws_its_question(host, rig):
    call = host.call("rig.close", label="a")
    question = await host.next("elicitation/create")
    await host.cancel(call)
    assert (await host.next("notifications/cancelled"))["params"] == {"requestId": question["id"]}
    await host.tell(id=question["id"], result=ACCEPT)
    await call.stream
    assert rig.goals == [] and not call.done()


async def test_cancelling_a_service_call_stops_the_wait_for_its_provider(host, rig):
    rig.response = asyncio.Future()
    call = host.call("rig.status")
    await eventually(lambda: rig.calls)
    await host.cancel(call)
    await call.stream
    assert rig.response.cancelled() and not call.done()


@pytest.mark.parametrize("revision", OLDER)
async def test_only_2025_03_26_takes_a_batch(host_of, rig, revision):
    host = await host_of(bench(), "http", revision, "full")
    rig.response, note = {"speed": 1}, {"jsonrpc": "2.0", "method": "notifications/initialized"}
    calls = [
        message("tools/call", speed, name="rig.speed", arguments={"speed": speed, "ramp": 0})
        for speed in (1, 11)
    ]
    batch = [*calls, note, initialize(), envelope("tools/list")[0], 5]
    response = await host.http.post(host.url, json=batch, headers=host.headers)
    if revision != "2025-03-26":
        assert (response.status_code, rig.calls) == (400, [])
        return
    good, refused, *errors = response.json()
    assert json.loads(good["result"]["content"][0]["text"]) == {"speed": 1} and len(rig.calls) == 1
    assert (refused["id"], error_of(refused["result"])[0]) == (11, "invalid_arguments")
    assert [each["error"]["code"] for each in errors] == [-32600] * 3
    for size, status in [(0, 400), (100, 202), (101, 400)]:
        response = await host.http.post(host.url, json=[note] * size, headers=host.headers)
        assert response.status_code == status


@pytest.mark.parametrize(
    ("default", "query", "first"),
    [
        ("full", "?other=1", "rig.speed"),
        ("full", "/?a&profile=tools", "rig_speed"),
        ("tools", "", "rig_speed"),
        ("tools", "?profile=full", "rig.speed"),
        *(("full", f"?profile={bad}", None) for bad in ("", "Tools", "tools&profile=full")),
    ],
)
async def test_the_url_picks_the_profile(connect, default, query, first):
    client = await connect(bench(), profile=default)
    client.url += query
    response = await client.post(message("tools/list"), {})
    if first:
        assert response.json()["result"]["tools"][0]["name"] == first
    else:
        assert response.status_code == 400 and "`full` or `tools`" in response.text
