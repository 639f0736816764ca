"""Plain tools on the protocol layer, over stdio."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import pytest

from peppy_mcp_server import PlainTool, Toolbox, ToolFailed, serve_stdio
from support.client import envelope

SCHEMA = {
    "type": "object",
    "properties": {"how": {"type": "string"}, "times": {"type": "integer"}},
    "required": ["how"],
}


class Host:
    def __init__(self, modern):
        self.modern = modern
        self.began, self.ended = asyncio.Event(), asyncio.Event()

    async def act(self, arguments):
        self.began.set()
        try:
            if arguments["how"] == "forever":
                await asyncio.Future()
            if arguments["how"] == "briefly":
                await asyncio.sleep(0.05)
            errors = {"fail": ToolFailed("no luck"), "late": TimeoutError(), "bug": KeyError("x")}
            if arguments["how"] in errors:
                raise errors[arguments["how"]]
            return json.dumps(arguments)
        finally:
            self.ended.set()

    def send(self, method, id=1, **params):
        params = envelope(method, **params)[0]["params"] if self.modern else params
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        self.writer.write(json.dumps(message | ({"id": id} if id else {})).encode() + b"\n")

    async def receive(self):
        return json.loads(await self.reader.readline())

    async def ask(self, method, **params):
        self.send(method, **params)
        return await self.receive()

    async def call(self, **arguments):
        return await self.ask("tools/call", name="act", arguments=arguments)

    @asynccontextmanager
    async def serving(self):
        tool = PlainTool("act", "Acts.", SCHEMA, self.act, {"readOnlyHint": True})
        ours, theirs = socket.socketpair()
        self.reader, self.writer = await asyncio.open_connection(sock=ours)
        with theirs:
            toolbox = Toolbox("box", "1", "Box", "Use it.", [tool])
            async with serve_stdio(toolbox, descriptors=(theirs.fileno(),) * 2) as reading:
                yield reading


@pytest.fixture(params=["modern", "legacy"])
async def host(request):
    host = Host(request.param == "modern")
    yield host
    host.writer.close()


async def test_it_declares_and_lists_only_its_tools(host):
    async with host.serving():
        opening = "server/discover" if host.modern else "initialize"
        said = (await host.ask(opening, protocolVersion="2024-11-05"))["result"]
        assert (said["capabilities"], said["instructions"]) == ({"tools": {}}, "Use it.")
        hints = {"annotations": {"readOnlyHint": True}} if host.modern else {}
        assert (await host.ask("tools/list"))["result"]["tools"] == [
            {"name": "act", "description": "Acts.", "inputSchema": SCHEMA, **hints}
        ]
        assert (await host.ask("tools/call", name="other"))["error"]["code"] == -32602


async def test_an_answer_is_one_text_block_and_a_null_is_an_argument_left_out(host):
    async with host.serving():
        result = (await host.call(how="well", times=None))["result"]
    assert result["content"] == [{"type": "text", "text": '{"how": "well"}'}]
    assert "structuredContent" not in result


async def test_bad_arguments_are_all_listed_and_nothing_runs(host):
    async with host.serving():
        result = (await host.call(times="x"))["result"]
    issues = result["_meta"]["peppy/error"]["issues"]
    assert result["isError"] and {issue["pointer"] for issue in issues} == {"", "/times"}
    assert not host.began.is_set()


@pytest.mark.parametrize(
    ("how", "message"),
    [("fail", "no luck"), ("late", "internal error"), ("bug", "internal error")],
)
async def test_a_failure_is_an_internal_error(host, how, message):
    async with host.serving():
        assert (await host.call(how=how))["error"] == {"code": -32603, "message": message}


async def test_a_cancel_reaches_the_function_and_gets_no_answer(host):
    async with host.serving():
        host.send("tools/call", id=7, name="act", arguments={"how": "forever"})
        await host.began.wait()
        host.send("notifications/cancelled", id=None, requestId=7)
        await host.ended.wait()
        assert (await host.call(how="well"))["id"] == 1


async def test_at_the_end_of_input_a_short_call_ends_and_a_long_one_is_cut(host):
    async with host.serving() as reading:
        host.send("tools/call", id=1, name="act", arguments={"how": "forever"})
        host.send("tools/call", id=2, name="act", arguments={"how": "briefly"})
        host.writer.write_eof()
        await reading
    short, long = await host.receive(), await host.receive()
    assert (short["id"], long["id"]) == (2, 1)
    assert "result" in short and long["error"]["message"] == "the server is shutting down"
