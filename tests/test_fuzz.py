"""Seeded nonsense at every door. For a longer run, set FUZZ_SEED and FUZZ_SCALE (a multiplier)."""

import asyncio
import json
import logging
import os
import random
import re
import socket
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from urllib.parse import urlsplit

import pytest

from peppy_mcp_server import AuditLog, Endpoint, serve_http, serve_stdio
from peppy_stack import Deployment, Link, serve, simulated
from peppy_wire import Address, BadMessage, Codec, Ending, Node, Refused, RuntimeConfig, _envelopes
from support import plain_peer as peer
from support.client import REVISION, TASKS, YES, Client, envelope, eventually
from support.documents import RIG, bench, example
from support.hosts import ACCEPT, FORMS, OLDER
from support.seams import ScriptedBridge

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
PATIENCE_SECS = 20

pytestmark = pytest.mark.timeout(120 * SCALE)

TEXTS = [
    *("", " ", "\0", "\r\n", "\x1b[2J", "\u202e\u2028", "\ufeff", "é", "🤖", "\ud800", "\udfff"),
    *("%s{0}", "٣", "²", "-1", "1e999", "9" * 5000, "A" * 70_000, "=?base64?/w==?=", "AA=="),
    *("0000-00-00T00:00:00Z", "9999-12-31T23:59:60-23:59", "2020-01-01T00:00:00." + "9" * 99 + "Z"),
    *("rig.go", "rig_close", "peppy://resource/rig.view", "initialize", REVISION, *OLDER),
]
VALUES = [None, True, False, 0, -1, 0.5, -0.0, 1e308, 2**63, 2**64, -(2**63) - 1, [], {}, [[]]]
# JSON that Python would not write.
LITERALS = [
    *("NaN", "-Infinity", "1e999", "1e-999", "9" * 400, "9" * 4300, "-" + "9" * 4300, "9" * 5000),
    *("0." + "1" * 5000, '{"a":1,"a":2}', "[" + "0," * 3000 + "0]"),
    *("[" * depth + "]" * depth for depth in (100, 900, 990, 1400, 5000, 50_000)),
    *('{"a":' * depth + "1" + "}" * depth for depth in (100, 900, 990, 1400, 5000)),
]
HEADERS = [
    *("host", "origin", "accept", "authorization", "content-type", "content-length", "cookie"),
    *("transfer-encoding", "expect", "upgrade", "connection", "sec-fetch-site"),
    *("mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name"),
]
HEADER_VALUES = [*TEXTS, "chunked", "100-continue", "websocket", "upgrade", "0", "0" * 5000, "[::1"]
URL_TAILS = [
    "/",
    "//",
    "/..",
    "%",
    "%ff",
    "%00",
    "#",
    "?",
    "?profile",
    "?profile=%ff",
    "?&&=;",
    "é",
]
ARGUMENTS = {
    "rig.speed": {"speed": 1, "ramp": 0.5},
    "rig.keep": {"serial": "1", "blob": "AA==", "at": "2020-01-01T00:00:00Z", "label": "a"},
    "rig.status": {},
    "rig.pose": {},
    "rig.go": {"label": "a"},
    "rig.close": {"label": "a"},
    "calls": {},
}


@pytest.fixture
def rng():
    return random.Random(os.environ.get("FUZZ_SEED", "0"))


@pytest.fixture(autouse=True)
def nothing_crashes(caplog, capfd):
    """The event loop and uvicorn log what escapes; threads and Zenoh's callbacks print it."""
    caplog.set_level(logging.WARNING)
    yield
    assert [caplog.handler.format(r) for r in caplog.get_records("call") if r.exc_info] == []
    assert not re.search("Traceback|panicked", printed := capfd.readouterr().err), printed


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, length = rng.randint(0, len(data)), rng.choice([1, 1, 4, 8])
        match rng.randrange(6):
            case 0:
                del data[at:]
            case 1:
                data[at:at] = rng.randbytes(length)
            case 2:
                data[at : at + length] = rng.choice([b"\0", b"\xff", b"\x7f"]) * length
            case 3 if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
            case _:
                data[at : at + length] = rng.randbytes(length)
    return bytes(data)


def places(value):
    keys = value if type(value) is dict else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutated(rng, message):
    """As bytes. Most have one mistake or none, so that they get past the first checks."""
    root = json.loads(json.dumps([message]))
    for _ in range(rng.choice([0, 1, 1, 1, 2, 4])):
        spots = list(places(root))
        arguments = [spot for at, key in spots if key == "arguments" for spot in places(at[key])]
        parent, key = rng.choice(rng.choice([spots, spots, arguments or spots]))
        odd = rng.choice([TEXTS, VALUES, [f"<{n}>" for n in range(len(LITERALS))]])
        odd = json.loads(json.dumps(rng.choice(odd)))
        match rng.randrange(6):
            case 0 if parent is not root:
                del parent[key]
            case 1 if type(parent) is dict:
                parent[rng.choice(TEXTS)] = odd
            case _:
                parent[key] = odd
    text = re.sub(r'"<(\d+)>"', lambda found: LITERALS[int(found[1])], json.dumps(root[0]))
    return damaged(rng, text.encode()) if rng.random() < 0.08 else text.encode()


def head(verb, target, pairs):
    lines = [f"{verb} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in pairs), "", ""]
    return "\r\n".join(lines).encode(errors="surrogatepass")


class Talk:
    """Makes sound messages, with the ids that the server has given out."""

    def __init__(self, rng):
        self.rng, self.session, self.question = rng, "none", 1
        self.keys = {"working": "none", "input_required": "none"}

    def hear(self, answer):
        assert b"internal error" not in answer
        if found := re.search(rb'"(?:taskId|requestState)":"([\w-]{32})"', answer):
            status = "input_required" if b"input_required" in answer else "working"
            self.keys[status] = found[1].decode()
        if found := re.search(rb"mcp-session-id: (.{32})", answer):
            self.session = found[1].decode()
        if found := re.search(rb'"id":(\d+),"method":"elicit', answer):
            self.question = int(found[1])

    def message(self, profile, revision):
        rng, uri, info = self.rng, "peppy://resource/rig.pose", {"name": "fuzz", "version": "1"}
        key, tool = rng.choice([*self.keys.values()]), rng.choice(list(ARGUMENTS))
        call = {"name": tool.replace(".", "_") if profile == "tools" else tool}
        call["arguments"] = ARGUMENTS[tool]
        hello = {"protocolVersion": rng.choice(OLDER), "capabilities": FORMS, "clientInfo": info}
        listen = {"notifications": {"resourceSubscriptions": [uri], "taskIds": [key]}}
        methods = [
            *[("tools/call", call)] * 10,
            ("tools/call", call | {"requestState": key, "inputResponses": YES}),
            ("initialize", hello),
            (rng.choice(["ping", "server/discover", "resources/templates/list"]), {}),
            (rng.choice(["tools/list", "resources/list", "prompts/list"]), {"cursor": None}),
            (f"resources/{rng.choice(['read', 'read', 'subscribe', 'unsubscribe'])}", {"uri": uri}),
            (f"tasks/{rng.choice(['get', 'cancel'])}", {"taskId": key}),
            *[("tasks/update", {"taskId": key, "inputResponses": YES})] * 2,
            ("subscriptions/listen", listen),
            ("notifications/cancelled", {"requestId": rng.randrange(20)}),
        ]
        method, params = rng.choice(methods)
        declared = {"capabilities": rng.choice([TASKS, FORMS, TASKS | FORMS])}
        body, headers = envelope(method, **declared | params)
        body["params"] |= params  # `initialize` has `capabilities` of its own.
        body["id"], meta = rng.randrange(20), body["params"]["_meta"]
        meta["io.modelcontextprotocol/clientInfo"] = info
        if revision != REVISION:
            meta.clear()
            headers = {"accept": headers["accept"]}
            headers |= {"mcp-protocol-version": revision} if revision else {}
            if rng.random() < 0.6:
                headers["mcp-session-id"] = self.session
        meta["progressToken"] = "p"
        if method.startswith("notifications/"):
            del body["id"]
        if rng.random() < 0.05:
            body = {"jsonrpc": "2.0", "id": self.question, "result": ACCEPT}
        return [body] * rng.randrange(4) if rng.random() < 0.05 else body, headers

    def line(self, profile):
        revision = self.rng.choice([REVISION, None])
        return mutated(self.rng, self.message(profile, revision)[0]) + b"\n"

    def http_request(self, url):
        rng = self.rng
        profile = rng.choice(["full", "tools"])
        message, headers = self.message(profile, rng.choice([*[REVISION] * 4, None, *OLDER]))
        body = mutated(rng, message)
        verb, target = "POST", f"{url.path}?profile={profile}"
        headers |= {"host": url.netloc, "connection": "close", "authorization": "Bearer a"}
        if rng.random() < 0.15:
            step = rng.randint(len(body) // 20 + 1, len(body) + 1)
            chunks = [*(body[at : at + step] for at in range(0, len(body), step)), b""]
            body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
            headers["transfer-encoding"] = "chunked"
        else:
            headers["content-length"] = str(len(body))
        pairs, mistake = list(headers.items()), rng.randrange(20)
        if mistake in (0, 1):
            pairs.pop(rng.randrange(len(pairs)))
        if mistake in (1, 2, 3):
            pairs.append((rng.choice(HEADERS), rng.choice(HEADER_VALUES)))
        if mistake == 4:
            pairs = (headers | {rng.choice(HEADERS): rng.choice(HEADER_VALUES)}).items()
        if mistake == 5:
            verb = rng.choice(["GET", "GET", "DELETE", "HEAD", "OPTIONS", "CONNECT", "PRI", "post"])
        if mistake == 6:
            start = rng.choice([url.path, target, url.geturl(), f"http://{url.netloc}", "*", ""])
            target = start + rng.choice(["", *URL_TAILS])
        raw = head(verb, target, pairs) + body
        if mistake == 7:
            return damaged(rng, raw)
        if mistake == 8:
            return raw.replace(b"connection: close\r\n", b"") + damaged(rng, raw)
        return raw if mistake != 9 else rng.randbytes(rng.randrange(200))


class PromptBridge(ScriptedBridge):
    async def call(self, service, request, timeout):
        return {"speed": 1, "text": "fine", "level": 1.0}

    def send_goal(self, action, request, on_feedback):
        goal = super().send_goal(action, request, on_feedback)
        asyncio.get_running_loop().call_soon(goal.end, Ending.COMPLETED, {"travelled": 1.0})
        return goal


def middleware(call):
    if call.authorization not in (None, "Bearer a") or len(repr(call)) % 8 == 0:
        raise Refused(f"not for {call.client} with {call.authorization}")


@pytest.fixture
async def endpoint(tmp_path, clock):
    record = {"tool": "calls", "description": "The latest calls.", "keep": 20}
    events, path = [], tmp_path / "audit.jsonl"
    with AuditLog(path) as log:

        def on_event(event):
            events.append(event["outcome"])
            log(event)

        hooks = {"middleware": middleware, "on_event": on_event}
        yield Endpoint(bench({"call_record": record}), {"rig": PromptBridge()}, clock, **hooks)
        await eventually(lambda: path.read_bytes().count(b"\n") == len(events))
    written = [json.loads(line, parse_constant=pytest.fail) for line in path.open()]
    assert [event["outcome"] for event in written] == events
    # Else the fuzzer no longer gets past the first checks.
    assert {"completed", "confirmed", "invalid_arguments", "refused"} <= set(events)


async def exchange(url, raw):
    """All that the server says. Our end of input stops a stream, or a wait for more bytes."""
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    answer = b""
    try:
        with suppress(ConnectionError):
            writer.write(raw)
            with suppress(TimeoutError):
                answer = await asyncio.wait_for(reader.read(2**20), 0.2)
                while not answer.endswith(b"}") and (
                    more := await asyncio.wait_for(reader.read(2**20), 0.02)
                ):
                    answer += more
            if not writer.is_closing():
                writer.write_eof()
            answer += await asyncio.wait_for(reader.read(), PATIENCE_SECS)
    finally:
        writer.transport.abort()
    return answer


async def test_http(endpoint, clock, rng):
    talk = Talk(rng)
    async with serve_http([endpoint], 0) as [written], Client(written) as client:
        url = urlsplit(written)
        # Too few to leave to chance: each header with each value.
        body, sound = envelope("tools/call", name="rig.status")
        body = json.dumps(body).encode()
        sound |= {"host": url.netloc, "content-length": len(body)}
        sweeps = (
            [head("POST", url.path, (sound | {name: odd}).items()) + body for odd in HEADER_VALUES]
            for name in HEADERS
        )
        rounds = ([talk.http_request(url) for _ in range(30)] for _ in range(100 * SCALE))
        for requests in chain(sweeps, rounds):
            answers = await asyncio.gather(*(exchange(url, raw) for raw in requests))
            for raw, answer in zip(requests, answers, strict=True):
                assert not re.search(rb"HTTP/1.1 5|internal error", answer), raw[:2000]
                talk.hear(answer)
            clock.advance(3000)
        clock.advance(10**6)
        assert (await client.request("tools/list"))["tools"]
        assert len(json.loads((await endpoint.audit.record.call()).text)["calls"]) == 20


@pytest.mark.parametrize("profile", ["full", "tools"])
async def test_stdio(endpoint, clock, rng, profile):
    talk, (ours, theirs) = Talk(rng), socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours, limit=2**26)
    with theirs:
        async with serve_stdio(endpoint, profile, (theirs.fileno(), theirs.fileno())):
            for _ in range(200 * SCALE):
                lines = [talk.line(profile) for _ in range(10)]
                writer.write(b"".join(lines) + b'{"jsonrpc":"2.0","id":"last","method":"ping"}\n')
                line = b""
                while not line.startswith(b'{"jsonrpc":"2.0","id":"last","result"'):
                    line = await asyncio.wait_for(reader.readuntil(), PATIENCE_SECS)
                    assert type(json.loads(line, parse_int=str)) in (dict, list)
                    talk.hear(line)
                clock.advance(3000)
            clock.advance(10**6)
            writer.close()


def test_envelopes_and_payloads_are_read_or_refused(rng):
    services = RIG.services
    store = {"serial": 1, "blob": b"abc", "at": 10**18, "label": "é"}
    messages = [
        (services["store"].request, store),
        (services["report"].response, {"text": "abc", "level": 1.0}),
        (RIG.topics["scan"].message, {"ranges": [1.0, 2.0, 3.0]}),
    ]
    cases = [
        *((Codec(kind).decode, Codec(kind).encode(message)) for kind, message in messages),
        (_envelopes.unpack_goal_id, _envelopes.pack_goal_id("goal-1", b"body")),
        (_envelopes.unpack_goal_reply, _envelopes.pack_acceptance(b"body")),
        (_envelopes.unpack_goal_reply, _envelopes.pack_rejection("déjà vu")),
        (_envelopes.unpack_cancel_reply, _envelopes.pack_cancel_reply(_envelopes.CancelReply(1))),
        (_envelopes.unpack_result, _envelopes.pack_result(_envelopes.GoalStatus(0), b"body")),
        (_envelopes.unpack_reason, _envelopes.pack_reason("déjà vu")),
        (_envelopes.probe_reply, b"PBSZ\5\0\0\0"),
    ]
    for read, sound in cases:
        for _ in range(2000 * SCALE):
            try:
                read(damaged(rng, sound))
            except BadMessage as error:
                assert str(error).encode()


class GarblingProvider(peer.PlainProvider):
    """While it has an `rng`, it damages about half of its replies and of its feedback."""

    rng = None

    def garble(self, data, odds=0.5):
        rng = self.rng
        return damaged(rng, data) if rng and rng.random() < odds else data

    def _serve(self, instance, scope, member, handler):
        def garbling(call):
            def finish(data, kind=peer.RESPONSE, sound=call.finish):
                data, kind = self.garble(data), self.garble(kind, 0.1)
                refuses = member.endswith("/goal") and (data[:1] == b"\0" or kind[:2] == peer.ERROR)
                if refuses or member.endswith("/cancel"):
                    # Damage may read as "refused" or "stopping", and no server could tell.
                    self._signalled.add(peer._split_id(call.payload)[0])
                sound(data, kind)

            call.finish = finish
            if self.rng and self.rng.random() < 0.1:
                call.query.reply_err(self.garble(b"Timeout"))
            if self.rng and self.rng.random() < 0.1:  # An answer before the ack, and so a second.
                call.query.reply(
                    call.key, b"\xff" + self.garble(bytes(16)), attachment=peer.RESPONSE
                )
            handler(call)

        return super()._serve(instance, scope, member, garbling)

    def _put_feedback(self, goal_id, payload):
        super()._put_feedback(goal_id, self.garble(payload))


async def test_our_server_among_garbled_replies_feedback_and_samples(router, rng, tmp_path):
    catalog = example()
    [task], resources = catalog.tasks, catalog.resources
    entry = replace(task.entry, confirmation_required=False, safety_sensitive=False)
    entry = replace(entry, deadline_ms=2000)
    resources = [replace(each, entry=replace(each.entry, max_hz=1000)) for each in resources]
    catalog = replace(catalog, tasks=(replace(task, entry=entry),), resources=tuple(resources))
    links = {"front_camera": Link("front_cam_inst", "robot")}
    links["recorder"] = Link("recorder_inst", "robot")
    options = {"connect": router.endpoint, "namespace": "local", "audit_log": tmp_path / "audit"}

    async def record(name):
        task_id = await client.start("recorder.record_episode", episode_name=name)
        if name == "endless":
            await asyncio.sleep(0.05)
            await client.cancel(task_id)
        return await client.ending(task_id)

    async def frames():
        for _ in range(30):
            encoding = rng.choice(["rgb8", "bgr8", "mono8", "mjpeg", "yuyv", "z16", "\0"])
            width, height = (rng.choice([8, 8, 8, 0, 1, 7, 65535, 2**32 - 1]) for _ in "wh")
            pixels = rng.choice([b"", b"\xff\xd8\xff"]) + rng.randbytes(rng.choice([0, 64, 192]))
            frame = {"frame": pixels, "encoding": encoding, "width": width, "height": height}
            payload = provider.garble(peer.SCHEMA.Frame.new_message(**frame).to_bytes())
            provider.publish_raw(payload, provider.garble(b"\1", 0.1))
            response = await client.post(*envelope("resources/read", uri=resources[0].uri))
            assert response.status_code == 200 and "internal error" not in response.text

    with GarblingProvider(router.endpoint) as provider:
        async with (
            serve(Deployment([catalog], links, port=0, **options)) as served,
            Client(served.urls[0]) as client,
        ):
            await client.call("front_camera.info")
            provider.rng = random.Random(rng.random())
            for _ in range(2 * SCALE):
                goals = [record(name) for name in ["a", "busy", "endless", "abandon"] * 5]
                calls = [client.call("front_camera.info") for _ in range(20)]
                calls += [client.call("front_camera.set_brightness", value=13) for _ in range(5)]
                await asyncio.gather(frames(), *goals, *calls)
            provider.rng = None
            assert (await client.call("front_camera.info"))["structuredContent"]["width"] == 640
            assert (await record("a"))["result"]["structuredContent"] == {"frames": 3}
            await eventually(lambda: not provider.running)

            async def sound_frame():
                provider.publish_frame(bytes(192), "rgb8", 8, 8)
                return "result" in (await client.post(*read)).json()

            read = envelope("resources/read", uri=resources[0].uri)
            await eventually(sound_frame)


def test_our_provider_among_garbled_queries(router, network, rng):
    camera, recorder = (RuntimeConfig(Address("robot", name), network) for name in ("cam", "rec"))
    with (
        Node(camera) as camera_node,
        Node(recorder) as recorder_node,
        peer.PlainConsumer(router.endpoint, "robot", "cam", "rec") as consumer,
    ):
        simulated.uvc_camera(camera_node)
        simulated.episode_recorder(recorder_node)
        consumer.info()
        brightness = consumer.service_selector(peer.CAMERA, "cam", "set_brightness")
        goal = peer.SCHEMA.Goal.new_message(episodeName="a").to_bytes()
        for number in range(1000 * SCALE):
            goal_id = b"\6%06d" % (number // 8)
            selector, payload = rng.choice(
                [
                    (brightness, peer.SCHEMA.BrightnessRequest.new_message(value=1).to_bytes()),
                    (consumer.action_selector("goal"), goal_id + goal),
                    (consumer.action_selector("cancel"), goal_id),
                    (consumer.action_selector("result"), goal_id),
                ]
            )
            parts, kind = selector.split("/"), peer.REQUEST
            match rng.randrange(8):
                case 0:
                    kind = damaged(rng, rng.choice([peer.REQUEST, peer.PROBE]))
                case 1 | 2:
                    odd = rng.choice(["*", "**", "_", "é", "a$*", "@a", "a/b", "x" * 3000])
                    parts[rng.choice([0, 1, 2, 3, 8])] = odd
                case _:
                    payload = damaged(rng, payload)
            # A poll is held until its goal ends, so it is not waited for.
            consumer.query("/".join(parts), payload, kind, 0.002 if "result" in parts else 5)
        assert consumer.set_brightness(-12) == -12
        assert consumer.send_goal("sound", "a") == (True, "")
        assert consumer.cancel("sound") == 0
        assert consumer.result("sound")[0] == 1
