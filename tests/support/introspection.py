"""A plain Zenoh network on loopback, and `peppy zenoh mcp` beside it."""

import asyncio
import json
import os
import socket
import struct
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager

import mcp
import pytest
import zenoh
from zenoh.handlers import Callback

from .client import REVISION
from .processes import PEPPY, free_port, running

NO_HASH = "TypeHashNotSupported"


def ros(topic, name, type_hash=NO_HASH):
    package, short = name.split("/")
    return f"0/{topic}/{package}::msg::dds_::{short}_/{type_hash}"


class Cdr:
    """Packs by the rules of CDR: each number lies at a multiple of its size, from the body on."""

    def __init__(self, order):
        self._order, self._body = order, b""

    def __bytes__(self):
        return (b"\0\1\0\0" if self._order == "<" else b"\0\0\0\0") + self._body

    def numbers(self, code, *values):
        if values:
            self._body += bytes(-len(self._body) % struct.calcsize(code))
            self._body += struct.pack(f"{self._order}{len(values)}{code}", *values)
        return self

    def sequence(self, code, values):
        return self.numbers("I", len(values)).numbers(code, *values)

    def octets(self, data):
        self.numbers("I", len(data))._body += data
        return self

    def string(self, text):
        return self.octets(text.encode() + b"\0")

    def header(self):
        return self.numbers("i", 12).numbers("I", 34).string("base")


HEADER = {"stamp": {"sec": 12, "nanosec": 34}, "frame_id": "base"}


def image(order, width, height):
    pixels = bytes(range(3)) * (width * height)
    size = Cdr(order).header().numbers("I", height, width)
    return bytes(size.string("rgb8").numbers("B", 0).numbers("I", 3 * width).octets(pixels))


def _session(**settings):
    settings["scouting"] = {"multicast": {"enabled": False}, "gossip": {"enabled": False}}
    settings["scouting"]["delay"] = 0
    settings["transport"] = {"shared_memory": {"enabled": False}}
    return zenoh.open(zenoh.Config.from_json5(json.dumps(settings)))


class Net:
    """A router, and a client session of a node."""

    def __init__(self):
        self.endpoint = f"tcp/127.0.0.1:{free_port()}"
        where = {"endpoints": [self.endpoint]}
        self.router = _session(mode="router", listen=where, adminspace={"enabled": True})
        self.node = _session(mode="client", connect=where)
        self._held = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._held.clear()
        self.node.close()
        self.router.close()

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def visitors(self):
        return len(self.router.info.transports()) - 1

    def publisher(self, key):
        """Once somebody listens to it."""
        blocking = zenoh.CongestionControl.BLOCK
        publisher = self.node.declare_publisher(key, congestion_control=blocking)
        self.until(lambda: publisher.matching_status.matching)
        return publisher

    def publish(self, samples):
        """Pairs of key and payload, where `None` deletes."""
        publishers = {key: self.publisher(key) for key in dict(samples)}
        for key, payload in samples:
            publishers[key].delete() if payload is None else publishers[key].put(payload)

    def queryable(self, key, answer=None):
        """Without `answer` it holds each query for ever."""
        handler = Callback(answer or self._held.append, indirect=False)
        self._held.append(self.router.declare_queryable(key, handler))

    def token(self, kind, key):
        domain, *topic, type_name, type_hash = key.split("/")
        node = f"{domain}/a1b2/0/{len(self._held)}/{kind}/%/%/talker"
        token = f"@ros2_lv/{node}/%{'%'.join(topic)}/{type_name}/{type_hash}/::,7:,:,:,,"
        self._held.append(self.node.liveliness().declare_token(token))


@contextmanager
def dead_endpoint():
    """A port that we hold, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp/127.0.0.1:{held.getsockname()[1]}"


class Operator:
    """Calls the tools through the official client, at `net` unless told otherwise."""

    def __init__(self, client, net=None):
        self.client, self.net = client, net

    async def text(self, tool, **arguments):
        arguments = ({"connect": self.net.endpoint} if self.net else {}) | arguments
        result = await self.client.call_tool(f"zenoh_{tool}", arguments)
        [block] = result.content
        assert not result.is_error and result.structured_content is None
        return block.text

    async def call(self, tool, **arguments):
        return json.loads(await self.text(tool, **arguments), parse_constant=pytest.fail)

    async def failure(self, tool, **arguments):
        with pytest.raises(mcp.MCPError) as raised:
            await self.text(tool, **arguments)
        assert raised.value.code == -32603
        return raised.value.message

    async def hearing(self, samples, tool="subscribe", **arguments):
        if tool == "subscribe":
            arguments = {"max_samples": len(samples), "duration_secs": 20} | arguments
        publishing = asyncio.to_thread(self.net.publish, samples)
        answer, _ = await asyncio.gather(self.call(tool, **arguments), publishing)
        await asyncio.to_thread(self.net.until, lambda: not self.net.visitors())
        return answer

    async def values(self, key, *payloads):
        answer = await self.hearing([(key, payload) for payload in payloads])
        return [sample["value"] for sample in answer["samples"]]


@asynccontextmanager
async def official_client(*options, revision=REVISION, **environment):
    arguments = ["zenoh", "mcp", *map(str, options)]
    environment = os.environ | environment
    server = mcp.StdioServerParameters(command=str(PEPPY), args=arguments, env=environment)
    mode = "auto" if revision == REVISION else "legacy"
    with pytest.MonkeyPatch.context() as patch:
        if mode == "legacy":  # The client has no option for an older revision.
            patch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", revision)
        async with mcp.Client(server, cache=None, mode=mode) as client:
            patch.undo()
            assert client.protocol_version == revision
            yield client


@contextmanager
def bare_server(*options, **process_options):
    """The process, with `send` for a call and `receive` for the next answer."""
    command = (PEPPY, "zenoh", "mcp", *options)
    with running(*command, stdin=subprocess.PIPE, **process_options) as server:

        def send(tool, id=1, **arguments):
            params = {"name": f"zenoh_{tool}", "arguments": arguments}
            request = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)

        def receive():
            answer = json.loads(server.stdout.readline())
            return answer.get("error") or json.loads(answer["result"]["content"][0]["text"])

        server.send, server.receive = send, receive
        yield server
