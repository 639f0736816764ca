"""The client and the doctor as a library: scripted robots, and servers that misbehave."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from peppy_mcp_server import _modern
from peppy_mcp_server.client import Client, ClientError, Question, diagnose
from peppy_wire import Ending
from support.client import envelope, eventually
from support.documents import bench
from support.processes import peppy, serving
from support.robot import linked
from support.terminal import screen

POSE = {"stamp": 0, "x": 0.5}
TASK = {"resultType": "task", "taskId": "t", "status": "working"}


def in_a_thread(work, *arguments):
    """The loop's own executor runs its work inline here."""
    future, loop = asyncio.Future(), asyncio.get_running_loop()

    def run():
        try:
            loop.call_soon_threadsafe(future.set_result, work(*arguments))
        except Exception as error:
            loop.call_soon_threadsafe(future.set_exception, error)

    threading.Thread(target=run, daemon=True).start()
    return future


def outcome(call):
    with call:
        list(call)
    return call.result().value


@contextmanager
def scripted(answer):
    """A server with the tool `go`. `answer(method)` gives a result, a status, or `None` to drop."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            method = json.loads(self.rfile.read(int(self.headers["content-length"])))["method"]
            if method == "subscriptions/listen":
                return
            seen.append(method)
            result = {"tools": [{"name": "go"}]} if method == "tools/list" else answer(method)
            if result is not None:
                self.send_response(result if isinstance(result, int) else 200)
                self.send_header("location", f"{url}elsewhere")
                self.end_headers()
                if isinstance(result, dict):
                    self.wfile.write(json.dumps({"jsonrpc": "2.0", "result": result}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url, seen
        finally:
            server.shutdown()


async def status(client, name):
    body, headers = envelope("resources/read", uri=f"peppy://resource/{name}")
    body["params"]["_meta"]["peppy/status"] = True
    result = (await client.post(body, headers)).json()["result"]
    assert (result["contents"], result["ttlMs"]) == ([], 0)
    return result["_meta"]["peppy/status"]


async def test_a_read_may_ask_for_the_status(client, rig, clock):
    assert (await status(client, "rig.note"))["age_ms"] is None
    for text in ("short", "held back by the rate gate"):
        await rig.publish("note", {"text": text})
    clock.advance(2500)
    await rig.publish("note", {"text": "far too long for its cap"})
    assert await status(client, "rig.note") == {
        "age_ms": 2500,
        "max_age_ms": 2000,
        "max_hz": 1000,
        "received": 3,
        "accepted": 1,
        "dropped_in_a_row": 1,
        "drop_reason": "it is 35 bytes, above `max_result_bytes` of 21",
        "problem": None,
    }


@pytest.fixture
async def examine(client, rig, clock):
    """`pose` is fresh and arrives, `tick` has stopped, `note` is dropped and `scan` never came."""

    async def examine():
        await rig.publish("tick", {})
        clock.advance(3000)
        await rig.publish("note", {"text": "far too long for its cap"})
        examined = in_a_thread(diagnose, Client(client.url), 0.3)
        while not examined.done():
            clock.advance(100)
            await rig.publish("pose", POSE)
            await asyncio.sleep(0.005)
        assert rig.calls == rig.goals == []
        return {each.name.removeprefix("rig."): each for each in examined.result()}

    return examine


async def test_the_doctor(examine):
    found = await examine()
    pose, tick, note, scan = (found[name] for name in ("pose", "tick", "note", "scan"))
    assert (pose.state, pose.diagnosis) == ("fresh", None) and pose.age_ms <= 500
    assert pose.received_hz > 2 * pose.accepted_hz > 0
    assert (tick.state, tick.received_hz) == ("stale", 0) and tick.age_ms > 3000
    assert "stopped publishing" in tick.diagnosis
    assert note.state == "unavailable" and "above `max_result_bytes`" in note.drop_reason
    assert note.drop_reason in note.diagnosis
    assert (scan.state, scan.age_ms) == ("unavailable", None) and "no message" in scan.diagnosis


async def test_the_doctor_with_a_server_that_gives_no_status(examine, monkeypatch):
    monkeypatch.setattr(_modern, "STATUS", "unknown")
    found = await examine()
    assert found["pose"].state == "fresh" and found["pose"].accepted_hz > 0
    assert (found["tick"].state, found["tick"].accepted_hz) == ("stale", 0)
    assert found["note"].state == "unavailable" and "was dropped" in found["note"].diagnosis


async def test_the_doctor_names_a_policy_that_keeps_a_resource_stale(connect, rig):
    client = await connect(bench({"rig.topics.1.update.max_hz": 0.1}))
    examined = in_a_thread(diagnose, Client(client.url), 0.1)
    while not examined.done():
        await rig.publish("pose", POSE)
        await asyncio.sleep(0.005)
    assert "`max_hz` of 0.1 admits messages too seldom" in examined.result()[1].diagnosis


def test_the_doctor_command(router):
    with serving(*linked(router)) as server:
        assert "likely cause" in server.stderr.readline()
        done = peppy("mcp", "doctor", server.url, "--seconds", 0.1)
        shown = screen("mcp", "doctor", server.url, "--seconds", 0.1)
    assert done.returncode == 1
    assert (
        "arm@core does not answer a probe" in json.loads(done.stdout)["resources"][0]["diagnosis"]
    )
    assert "│ rig.view │ \x1b[31munavailable\x1b[0m │ -   │ 0 Hz     │ 0 Hz (max 2)" in shown


async def test_watch_gives_each_snapshot_once_and_tells_of_silence(client, rig, clock):
    silences = []
    answers = Client(client.url).watch("rig.note", silences.append)
    for text in ("a", "a", "b"):
        following = in_a_thread(next, answers)
        await eventually(lambda: silences)
        await asyncio.sleep(0.05)
        assert not following.done()
        clock.advance(1)
        await rig.publish("note", {"text": text})
        assert (await following).value == {"text": text}
    following = in_a_thread(next, answers)
    await client.endpoint.close()
    with pytest.raises(ClientError, match="has ended the stream"):
        await following
    assert len(silences) == 1


async def test_an_exception_in_the_block_cancels_the_goal(client, rig):
    def interrupted():
        with Client(client.url).call("rig.go", {"label": "a"}) as call:
            raise LookupError(next(iter(call)).message)

    left = in_a_thread(interrupted)
    [goal] = await eventually(lambda: rig.goals)
    goal.feedback({"progress": 0.5})
    await eventually(lambda: goal.cancels)
    assert not left.done()
    goal.end(Ending.CANCELLED, {"travelled": 1.0})
    with pytest.raises(LookupError, match="progress"):
        await left


async def test_a_stop_that_is_not_confirmed_is_never_called_one(client, rig):
    call = await in_a_thread(Client(client.url, timeout=0.7).call, "rig.go", {"label": "a"})
    ended = in_a_thread(outcome, call)
    [goal] = await eventually(lambda: rig.goals)
    call.cancel()
    with pytest.raises(ClientError, match="may still be moving"):
        await ended
    assert goal.cancels == 1


async def test_a_yes_after_a_cancel_sends_no_goal(client, rig):
    def hesitate():
        with Client(client.url).call("rig.close", {"label": "a"}) as call:
            for event in call:
                if isinstance(event, Question):
                    call.cancel()
                    call.answer(event, True)
        call.result()

    with pytest.raises(ClientError, match="no goal was sent"):
        await in_a_thread(hesitate)
    assert rig.goals == []


def test_a_cancel_that_comes_before_the_task_s_id_still_reaches_it():
    def answer(method):
        if method == "tools/call":
            call.cancel()
        return TASK | {"status": "cancelled" if method == "tasks/get" else "working"}

    with scripted(answer) as (url, seen), pytest.raises(ClientError, match="`go` cancelled"):
        outcome(call := Client(url).call("go", {}))
    assert seen == ["tools/list", "tools/call", "tasks/cancel", "tasks/get"]


def test_a_poll_that_gets_no_answer_does_not_hold_up_the_cancel():
    cancelled = threading.Event()

    def answer(method):
        if method == "tasks/cancel":
            cancelled.set()
        elif method == "tasks/get" and not cancelled.is_set():
            call.cancel()
            cancelled.wait(20)
        return TASK | {"status": "cancelled" if cancelled.is_set() else "working"}

    with scripted(answer) as (url, _), pytest.raises(ClientError, match=r"^`go` cancelled"):
        outcome(call := Client(url, timeout=3).call("go", {}))


@pytest.mark.parametrize("poll", [None, 502, {"status": 1, "inputRequests": 1}])
def test_a_task_that_cannot_be_followed_is_cancelled_however_often_that_takes(poll):
    def answer(method):
        if seen.count("tasks/cancel") == 2:
            return {"status": "cancelled"}
        return {"tools/call": TASK, "tasks/get": poll}.get(method)

    with scripted(answer) as (url, seen), pytest.raises(ClientError, match="; `go` cancelled"):
        outcome(Client(url).call("go", {}))
    assert seen.count("tools/call") == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, "lost the connection.*may have run"),
        (502, "HTTP 502.*may have run"),
        (307, "redirects to .*elsewhere', which is not followed"),
        ({"resultType": "input_required", "requestState": "s"}, "was not run"),
        ({"content": 1}, "does not fit MCP"),
    ],
)
def test_a_call_is_sent_once_whatever_the_answer(answer, words):
    with scripted(lambda _: answer) as (url, seen), pytest.raises(ClientError, match=words):
        outcome(Client(url, "token").call("go", {}))
    assert seen == ["tools/list", "tools/call"]


def test_the_token_goes_to_no_proxy_and_never_travels_in_the_clear(monkeypatch):
    with scripted(print) as (url, seen), scripted(print) as (proxy, seen_by_proxy):
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy)
        monkeypatch.setenv("no_proxy", "")
        assert Client(url, "token").tools()
        with pytest.raises(ClientError, match="in the clear"):
            Client(url.replace("127.0.0.1", "127.1"), "token").tools()  # Not known as loopback.
    assert (seen, seen_by_proxy) == (["tools/list"], [])


def test_a_provider_s_error_forges_no_line():
    content = [{"type": "text", "text": "no\x1b[2J\nConfirm? [y/N]"}]
    with scripted(lambda _: {"isError": True, "content": content}) as (url, _):
        done = peppy("mcp", "call", url, "go")
    assert done.stderr == "Error: no\\x1b[2J\n  Confirm? [y/N]\n"


def test_what_a_server_says_stays_text():
    hostile = {"name": "a\x1b[2J", "uri": "b", "description": "c\x9b\nd", "inputSchema": 1}
    with scripted(lambda _: {"resources": [hostile]}) as (url, _):
        shown = screen("mcp", "list", url, NO_COLOR="1")
    assert shown.startswith("Resources:\n  a\\x1b[2J\n    c\\x9b\n    d\n")
