"""MCP 2026-07-28 over HTTP: envelopes, headers, discovery, lists, routes and browsers."""

import asyncio
import base64
import json
import socket

import httpx2
import pytest
from jsonschema import ValidationError

from peppy_mcp_server import CannotBind, serve_http
from support import mcp_schemas
from support.client import PREFIX, REVISION, RpcError, envelope
from support.documents import REMOVE, bench, needs_shared

HOUR = {"ttlMs": 3_600_000, "cacheScope": "private"}


def outcome(response):
    return response.status_code, response.json()["error"]["code"]


async def test_discovery(client):
    assert await client.request("server/discover") == {
        "resultType": "complete",
        "supportedVersions": ["2026-07-28"],
        "instructions": "Look before you move.",
        "capabilities": {
            "tools": {},
            "resources": {"subscribe": True},
            "extensions": {PREFIX + "tasks": {}},
        },
        "_meta": {PREFIX + "serverInfo": {"name": "bench", "version": "v1", "title": "Test bench"}},
        **HOUR,
    }


async def test_discovery_offers_tasks_only_with_an_action(connect):
    client = await connect(bench({"rig.actions": REMOVE, "server.instructions": REMOVE}))
    discovery = await client.request("server/discover")
    assert "extensions" not in discovery["capabilities"] and "instructions" not in discovery


@pytest.mark.parametrize("method", ["tools/list", "resources/list", "resources/templates/list"])
async def test_a_list_is_one_stable_page_with_private_cache_hints(client, clock, method):
    first = await client.request(method)
    assert first.items() >= HOUR.items() and "nextCursor" not in first
    clock.advance(10**7)
    assert await client.request(method, capabilities={}) == first
    with pytest.raises(RpcError, match="cursor") as caught:
        await client.request(method, cursor="2")
    assert (caught.value.status, caught.value.code) == (200, -32602)


async def test_the_lists_are_the_catalog(client):
    catalog = bench().to_json()
    tools = (await client.request("tools/list"))["tools"]
    assert [(t["name"], t["description"], t["inputSchema"], t["outputSchema"]) for t in tools] == [
        (t["name"], t["description"], t["input_schema"], t["output_schema"])
        for t in catalog["tools"] + catalog["tasks"]
    ]
    assert (await client.request("resources/list"))["resources"] == [
        {
            "uri": f"peppy://resource/{resource['name']}",
            "name": resource["name"],
            "description": resource["description"],
            "mimeType": "application/json",
        }
        for resource in catalog["resources"]
    ]


async def test_operation_and_safety_are_advertised(client):
    tools = {t["name"]: t["annotations"] for t in (await client.request("tools/list"))["tools"]}
    assert tools["rig.status"] == {"readOnlyHint": True, "destructiveHint": False}
    assert tools["rig.speed"] == tools["rig.go"] == {"readOnlyHint": False}
    assert tools["rig.close"] == {"readOnlyHint": False, "destructiveHint": True}


@pytest.mark.parametrize("request_id", ["", "abc", 0, -5, 2**70])
async def test_the_id_comes_back_unchanged(client, request_id):
    body, headers = envelope("tools/list")
    assert (await client.post(body | {"id": request_id}, headers)).json()["id"] == request_id


async def test_a_notification_gets_an_empty_202_and_does_nothing(client, rig):
    body, headers = envelope("tools/call", name="rig.go", arguments={"label": "a"})
    del body["id"]
    response = await client.post(body, headers)
    assert (response.status_code, response.content, rig.goals) == (202, b"", [])


@pytest.mark.parametrize(
    "body", [b"", b"{", b'{"a":NaN}', b'"\xff"', b'"\\ud800"', b"[" * 100_000], ids=len
)
async def test_bad_json(client, body):
    response = await client.http.post(client.url, content=body)
    assert outcome(response) == (400, -32700) and "id" not in response.json()


@pytest.mark.parametrize(
    "change",
    [{"id": None}, {"id": 1.5}, {"id": True}, {"jsonrpc": "1.0"}, {"method": 1}, {"params": []}],
)
async def test_a_bad_envelope(client, change):
    body, headers = envelope("tools/list")
    assert outcome(await client.post(body | change, headers)) == (400, -32600)


async def test_a_batch_and_a_response_are_not_requests(client):
    body, headers = envelope("tools/list")
    for message in ([body], {"jsonrpc": "2.0", "id": 1, "result": {}}):
        assert outcome(await client.post(message, headers)) == (400, -32600)


@pytest.mark.parametrize("key", ["protocolVersion", "clientCapabilities"])
async def test_each_request_carries_its_own_meta(client, key):
    body, headers = envelope("tools/list")
    assert (await client.post(body, headers)).status_code == 200
    del body["params"]["_meta"][PREFIX + key]
    response = await client.post(body, headers)
    assert outcome(response) == (400, -32602) and response.json()["id"] == 7


@pytest.mark.parametrize("header", ["mcp-protocol-version", "mcp-method", "mcp-name"])
@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "rig.status"}),
        ("resources/read", {"uri": "peppy://resource/rig.pose"}),
        *((f"tasks/{verb}", {"taskId": "abc"}) for verb in ("get", "update", "cancel")),
    ],
)
async def test_headers_must_repeat_the_body(client, rig, header, method, params):
    body, headers = envelope(method, **params)
    value = headers.pop(header)
    for wrong in ([], [value.upper() + "x"], [value, "other"], ["=?base64?!?="]):
        response = await client.post(body, [*headers.items(), *((header, v) for v in wrong)])
        assert outcome(response) == (400, -32020)
    assert rig.calls == []


async def test_header_names_ignore_case_and_a_name_may_be_base64(client, rig):
    rig.response = {"text": "", "level": 0.0}
    body, headers = envelope("tools/call", name="rig.status")
    assert outcome(await client.post(body, headers | {"mcp-name": "RIG.STATUS"})) == (400, -32020)
    headers["mcp-name"] = f"=?base64?{base64.b64encode(b'rig.status').decode()}?="
    headers |= {"mcp-session-id": "ignored", "last-event-id": "3", "mcp-param-x": "ignored"}
    response = await client.post(body, {name.upper(): value for name, value in headers.items()})
    assert "structuredContent" in response.json()["result"]
    assert "mcp-session-id" not in response.headers


async def test_another_revision_is_told_which_one_is_served(client):
    with pytest.raises(RpcError) as caught:
        await client.request("tools/list", version="2025-11-25")
    data = {"supported": ["2026-07-28"], "requested": "2025-11-25"}
    assert (caught.value.status, caught.value.code, caught.value.data) == (400, -32022, data)


@pytest.mark.parametrize(
    "method",
    [
        "initialize",
        "ping",
        "logging/setLevel",
        "resources/subscribe",
        "resources/unsubscribe",
        "tasks/list",
        "tasks/result",
        "prompts/list",
        "zenoh/put",
    ],
)
async def test_an_unknown_or_removed_method(client, method):
    assert outcome(await client.post(*envelope(method))) == (404, -32601)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {}),
        ("tools/call", {"name": "rig.status", "arguments": []}),
        ("resources/read", {"uri": 5}),
        ("tasks/get", {}),
        ("subscriptions/listen", {}),
        ("subscriptions/listen", {"notifications": {"resourceSubscriptions": [{}]}}),
    ],
)
async def test_malformed_params(client, method, params):
    assert outcome(await client.post(*envelope(method, **params))) == (200, -32602)


@pytest.mark.parametrize("verb", ["GET", "DELETE", "PUT", "OPTIONS"])
async def test_only_post_is_served(client, verb):
    response = await client.http.request(verb, client.url)
    assert (response.status_code, response.headers["allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/bench/v1/mcp/", 200),
        *((path, 404) for path in ("/", "/mcp", "/bench/v1", "/bench/v2/mcp", "/bench/v1/mcp//")),
        *((path, 404) for path in ("/bench%2Fv1/mcp", "/Bench/v1/mcp", "/bench/v1/mcp/x")),
    ],
)
async def test_every_other_path_is_404(client, path, status):
    client.url = client.url.replace("/bench/v1/mcp", path)
    assert (await client.post(*envelope("tools/list"))).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:PORT", "origin": "http://localhost:PORT"}, 200),
        ({"host": "[::1]:PORT", "sec-fetch-site": "none"}, 200),
        ({"origin": "http://127.0.0.1:PORT", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "proxy.test", "origin": "https://app.test", "sec-fetch-site": "cross-site"}, 200),
        ({"host": "evil.test:PORT", "origin": "http://evil.test:PORT"}, 403),
        ({"host": "localhost.evil.test"}, 403),
        ({"host": "localhost:80@evil.test"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "http://evil.test"}, 403),
        ({"origin": "null"}, 403),
        ({"cookie": "a=b", "origin": "https://app.test"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
async def test_web_pages_are_kept_out(connect, headers, status):
    client = await connect(bench(), allow_hosts=["Proxy.test"], allow_origins=["https://app.test/"])
    port = str(httpx2.URL(client.url).port)
    body, usual = envelope("tools/list")
    extra = {name: value.replace("PORT", port) for name, value in headers.items()}
    assert (await client.post(body, usual | extra)).status_code == status


async def test_a_body_past_the_limit_is_refused_however_it_is_sent(client):
    body, headers = envelope("tools/list")
    content = json.dumps(body).encode().ljust(16 * 2**20)
    assert (await client.http.post(client.url, content=content, headers=headers)).status_code == 200

    async def chunks():
        yield content
        yield b" "

    response = await client.http.post(client.url, content=chunks(), headers=headers)
    assert response.status_code == 413 and "16 MiB" in response.text

    reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(client.url).port)
    writer.write(b"POST /bench/v1/mcp HTTP/1.1\r\nhost: localhost\r\n")
    writer.write(b"content-length: 16777217\r\n\r\n")  # Refused before any of it is sent.
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_a_taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CannotBind, match=f"^cannot bind 127.0.0.1:{port}"):
            async with serve_http([], port):
                pass


@needs_shared
async def test_the_schema_check_on_responses_sees_them_and_can_fail(client, responses):
    await client.request("tools/list")
    [message] = responses[0].messages()
    request = json.loads(responses[0].request.content)
    mcp_schemas.validate(message, request, REVISION)
    del message["result"]["ttlMs"]
    with pytest.raises(ValidationError):
        mcp_schemas.validate(message, request, REVISION)
