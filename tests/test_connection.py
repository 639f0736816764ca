"""HTTP connections, byte by byte, on both event loops."""

import asyncio
import gc
import json
import re
import weakref

import httpx2
import pytest

from peppy_mcp_server._connection import Connection
from support.client import eventually
from support.loops import on_both_loops

PING = b'{"jsonrpc":"2.0","id":%d,"method":"ping"}'
NOTICE = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'

pytestmark = on_both_loops


@pytest.fixture
async def link(client):
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx2.URL(client.url).port)
    yield reader, writer
    writer.close()


def head(body, more=b"", version=b"1.1"):
    start = b"POST /bench/v1/mcp?profile=tools HTTP/%b\r\nhost: localhost\r\n" % version
    return start + b"content-length: %d\r\n%b\r\n" % (len(body), more)


def post(body, *args):
    return head(body, *args) + body


def call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return post(json.dumps(body).encode())


async def response(reader):
    """The status, and the id that it answers."""
    async with asyncio.timeout(10):
        lines = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", lines)[1]))
    return int(lines.split()[1]), json.loads(body).get("id") if body else None


@pytest.mark.parametrize(
    ("body", "answer"), [(PING % 1, (200, 1)), (NOTICE, (202, None))], ids=["json", "empty"]
)
@pytest.mark.parametrize("way", [(b"connection: close\r\n", b"1.1"), (b"", b"1.0")])
async def test_a_last_response_is_whole_and_closes_the_connection(link, body, answer, way):
    reader, writer = link
    writer.write(post(body, *way))
    assert await response(reader) == answer
    assert await asyncio.wait_for(reader.read(), 10) == b""


async def test_a_body_is_asked_for_at_once(link):
    reader, writer = link
    for number in range(2):
        writer.write(head(PING % number, b"expect: 100-continue\r\n"))
        assert b" 100 " in await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 10)
        writer.write(PING % number)
        assert await response(reader) == (200, number)


async def test_pipelined_responses_keep_their_order(link):
    reader, writer = link
    get = b"GET /nothing HTTP/1.1\r\nhost: localhost\r\n\r\n"
    writer.write(b"".join(post(PING % n) + post(NOTICE) + get + post(b"{") for n in range(60)))
    for n in range(60):
        answers = [await response(reader) for _ in range(4)]
        assert answers == [(200, n), (202, None), (404, None), (400, None)]


async def test_unread_answers_hold_back_the_next(link, rig):
    reader, writer = link
    large = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "x" * 15 * 10**6}).encode()
    writer.write(post(large) + post(PING % 2) + call("rig_speed", speed=1, ramp=0))
    await writer.drain()
    await asyncio.sleep(0.3)
    assert not rig.calls
    assert [(await response(reader))[1] for _ in range(3)] == [1, 2, 1]
    assert rig.calls


@pytest.mark.parametrize("leave", ["close", "write_eof", "abort"])
async def test_a_client_that_leaves_cancels_its_goal(link, rig, leave):
    _, writer = link
    writer.write(post(NOTICE) + call("rig_go", label="a"))
    await eventually(lambda: rig.goals)
    getattr(writer.transport, leave)()
    await eventually(lambda: rig.goals[0].cancels)


async def test_a_closed_connection_is_freed_without_the_cycle_collector(link):
    reader, writer = link
    writer.write(post(PING % 1))
    await response(reader)
    ours = writer.get_extra_info("sockname")
    held = weakref.WeakSet(
        c for c in gc.get_objects() if type(c) is Connection and c.client == ours
    )
    assert held
    gc.disable()
    try:
        writer.close()
        await eventually(lambda: not held)
    finally:
        gc.enable()
