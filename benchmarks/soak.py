"""Keeps a server busy and watches it for growth: `uv run benchmarks/soak.py [--minutes 10]`.

Exits with 1 on a wrong answer, on a goal left running, or on growth after the warm-up. Growth is
the median of the last third of the samples, less that of the first third.
"""

import argparse
import asyncio
import base64
import io
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import aclosing, contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import psutil
import uvloop
from msgspec import json
from PIL import Image

from client import META, Connection
from harness import PEPPY
from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, Router, RuntimeConfig

CLIENTS, KEEP, SIZE = 32, 50, (640, 480)
CAMERA = "peppy://resource/robot.camera"
MAX_AGE_MS, DEADLINE_MS, STEP_SECS = 2000, 20_000, 0.02
ENDLESS = 10**6  # Steps of a goal that only a cancel ends.
PATIENCE_SECS = 10  # Below the deadline, so that the deadline cannot stand in for a lost cancel.
# Ended tasks are kept for 21 s here and a provider's results for 30 s, so both fill up till then.
WARM_UP_SECS = 60
# Allocators hold on to a few MiB, and threads and sockets come and go with the work in flight.
# A leak that stays below these figures over the length of the run goes unseen.
ALLOWED = {"memory, MiB": 8, "threads": 4, "descriptors": 8}
TICKETS = count(1)


def write_documents(folder):
    goal = {"ticket": "u32", "steps": "u32"}
    frame = {"frame": "bytes", "encoding": "string", "width": "u32", "height": "u32"}
    echo = {"ticket": "u32", "data": "bytes"}
    services = {
        "echo": (echo, echo, "mutating"),
        "fate": ({"ticket": "u32"}, {"history": "string"}, "read_only"),
        "left": ({"ticket": "u32"}, {"goals": "u32"}, "read_only"),
    }
    actions = {"move": False, "grip": True}
    contract = {
        "topics": [
            {
                "name": "camera",
                "qos_profile": "sensor_data",
                "message_format": frame | {"taken_ms": "f64"},
            }
        ],
        "services": [
            {"name": name, "request_message_format": asked, "response_message_format": answered}
            for name, (asked, answered, _) in services.items()
        ],
        "actions": [
            {
                "name": name,
                "goal_service": {"request_message_format": goal},
                "feedback_topic": {"message_format": goal},
                "result_service": {"response_message_format": goal},
            }
            for name in actions
        ],
    }

    def entry(name, key="tool", **policies):
        return {"member": name, key: f"robot.{name}", "description": "Soaked.", **policies}

    roles = {"data": "frame", "encoding": "encoding", "width": "width", "height": "height"}
    camera = entry("camera", "resource", update={"max_hz": 30}, on_oversize="reject")
    camera |= {"freshness": {"max_age_ms": MAX_AGE_MS}, "max_result_bytes": 524288}
    target = {
        "contract": {"name": "soak", "tag": "v1"},
        "topics": [camera | {"representation": {"image": "jpeg", "fields": roles}}],
        "services": [
            entry(name, operation=operation, deadline_ms=DEADLINE_MS)
            for name, (*_, operation) in services.items()
        ],
        "actions": [
            entry(name, operation="long_running", deadline_ms=DEADLINE_MS)
            | {"safety_sensitive": True, "confirmation_required": confirmed}
            for name, confirmed in actions.items()
        ],
    }
    exposure = {
        "server": {"title": "Soak"},
        "call_record": {"tool": "robot.calls", "description": "The latest calls.", "keep": KEEP},
        "targets": {"robot": target},
    }
    for kind, body in {"contract": {"interfaces": contract}, "mcp_exposure": exposure}.items():
        head = {"peppy_schema": f"{kind}/v1", "manifest": {"name": "soak", "tag": "v1"}}
        (folder / f"{kind}.json5").write_bytes(json.encode(head | body))
    return folder / "mcp_exposure.json5"


def grey(taken_ms):
    """Ties a frame's pixels to its other fields."""
    return int(taken_ms) % 256


def provide(folder):
    """A router and a robot, which tells what became of each goal and then forgets it."""
    histories, me = {}, Address("robot", "soak_inst")
    with Router() as router, Node(RuntimeConfig(me, Network((router.endpoint,)))) as node:
        robot = node.implement(load_contract(folder / "contract.json5"))
        robot.service("echo")(lambda request: request)
        robot.service("left")(lambda _: {"goals": len(histories)})

        @robot.topic("camera", hz=30)
        def camera():
            now, (width, height) = time.monotonic() * 1000, SIZE
            picture = {"frame": bytes([grey(now)]) * (width * height * 3), "encoding": "rgb8"}
            return picture | {"width": width, "height": height, "taken_ms": now}

        @robot.service("fate")
        def fate(request):
            history = list(histories.get(request["ticket"], []))
            if history[-1:] != ["started"]:
                histories.pop(request["ticket"], None)
            return {"history": " ".join(history)}

        def work(goal):
            ticket, steps = goal.request["ticket"], 0
            history = histories.setdefault(ticket, [])
            history.append("started")
            while steps < goal.request["steps"] and goal.sleep(STEP_SECS):
                goal.feedback({"ticket": ticket, "steps": (steps := steps + 1)})
            history.append("completed" if steps == goal.request["steps"] else "cancelled")
            return {"ticket": ticket, "steps": steps}

        for name in ("move", "grip"):
            robot.action(name)(work)
        print(router.endpoint, flush=True)
        node.serve()


def expect(found, wanted):
    assert found == wanted, f"{str(found)[:300]} in place of {str(wanted)[:300]}"


class Client:
    """One visit to the server. Each of `activities` asks something and checks what comes back."""

    def __init__(self, url, modern, profile, tasks, chance):
        self.url, self.modern, self.profile, self.tasks = url, modern, profile, tasks
        self.chance, self.ids, self.newest = chance, count(1), 0
        self.headers = {"MCP-Protocol-Version": "2026-07-28" if modern else "2025-11-25"}
        capabilities = "io.modelcontextprotocol/clientCapabilities"
        self.meta = (
            (META if tasks else META | {capabilities: {"elicitation": {}}}) if modern else {}
        )
        self.activities = [self.read, self.call] * 4 + [self.subscribe, self.read_record]
        if tasks or profile == "tools":
            self.activities += [self.run_task if tasks else self.run_in_call] * 4
        else:
            self.activities.append(self.be_refused)

    async def send(self, connection, message, verb="POST"):
        """Returns the head of the response."""
        body = json.encode({"jsonrpc": "2.0", **message}) if message else b""
        params = message.get("params", {})
        headers = self.headers | {
            "Host": "localhost",
            "Accept": "application/json, text/event-stream",
            "Content-Length": len(body),
            "Mcp-Method": message.get("method"),
            "Mcp-Name": params.get("name") or params.get("uri") or params.get("taskId"),
        }
        lines = [f"{verb} {urlsplit(self.url).path}?profile={self.profile} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in headers.items() if value is not None]
        connection.writer.write("\r\n".join([*lines, "", ""]).encode() + body)
        return (await connection.reader.readuntil(b"\r\n\r\n")).decode()

    async def messages(self, connection, message, verb="POST"):
        head, reader = await self.send(connection, message, verb), connection.reader
        if session := re.search(r"mcp-session-id: (\S+)", head):
            self.headers["Mcp-Session-Id"] = session[1]
        if length := re.search(r"content-length: (\d+)", head):
            yield json.decode(await reader.readexactly(int(length[1])))
            return
        while chunk := (await reader.readexactly(int(await reader.readline(), 16) + 2))[:-2]:
            if chunk.startswith(b"data: "):
                yield json.decode(chunk[6:])

    async def stream(self, message, verb="POST"):
        """On a connection of its own, which closing the generator drops."""
        async with (
            Connection(self.url) as connection,
            aclosing(self.messages(connection, message, verb)) as messages,
        ):
            async for each in messages:
                yield each

    def request(self, method, meta=None, **params):
        params["_meta"] = self.meta | (meta or {})
        return {"id": next(self.ids), "method": method, "params": params}

    async def ask(self, method, **params):
        """The result, or else the error."""
        request = self.request(method, **params)
        (answer,) = [each async for each in self.messages(self.connection, request)]
        expect(answer.get("id"), request["id"])
        return answer.get("result", answer.get("error"))

    async def tell(self, message, verb="POST"):
        head = await self.send(self.connection, message, verb)
        assert head.startswith("HTTP/1.1 2"), head

    def name(self, member):
        return f"robot{'_' if self.profile == 'tools' else '.'}{member}"

    async def use(self, member, **arguments):
        return await self.ask("tools/call", name=self.name(member), arguments=arguments)

    async def answer_of(self, member, **arguments):
        result = await self.use(member, **arguments)
        assert "structuredContent" in result, result
        return result["structuredContent"]

    async def visit(self, done):
        async with Connection(self.url) as self.connection:
            async with asyncio.timeout(PATIENCE_SECS):
                if not self.modern:
                    hello = {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}
                    expect((await self.ask("initialize", **hello))["protocolVersion"], "2025-11-25")
            for activity in self.chance.choices(self.activities, k=self.chance.randint(5, 40)):
                async with asyncio.timeout(PATIENCE_SECS):
                    done[await activity()] += 1
                await asyncio.sleep(self.chance.uniform(0, 0.05))
            if not self.modern:
                await asyncio.wait_for(self.tell({}, "DELETE"), PATIENCE_SECS)
                done["sessions"] += 1

    async def read(self):
        asked_ms = time.monotonic() * 1000
        if self.profile == "tools" and self.chance.random() < 0.5:
            result = await self.use("camera")
            assert not result.get("isError"), result
            picture, text = result["content"]
            fields = json.decode(text["text"]) | {"frame": picture["data"]}
        else:
            result = await self.ask("resources/read", uri=CAMERA)
            assert "contents" in result, result
            fields = json.decode(result["contents"][0]["text"])
        taken_ms = fields["taken_ms"]
        assert taken_ms >= max(self.newest, asked_ms - MAX_AGE_MS), "an old frame"
        self.newest = taken_ms
        image = Image.open(io.BytesIO(base64.b64decode(fields["frame"])))
        expect((image.format, image.size), ("JPEG", SIZE))
        image.draft("L", (1, 1))  # An eighth of the size is enough, and cheap.
        assert abs(image.getpixel((0, 0)) - grey(taken_ms)) <= 2, "the pixels of another frame"
        return "reads"

    async def call(self):
        data = self.chance.randbytes(self.chance.choice([0, 10, 1000, 100_000]))
        arguments = {"ticket": next(TICKETS), "data": base64.b64encode(data).decode()}
        expect(await self.answer_of("echo", **arguments), arguments)
        return "calls"

    async def read_record(self):
        await self.call()
        calls = (await self.answer_of("calls"))["calls"]
        assert 0 < len(calls) <= KEEP, len(calls)
        expect({call["tool"] for call in calls} - {"robot.echo", "robot.move", "robot.grip"}, set())
        expect(len({call["arguments"]["ticket"] for call in calls}), len(calls))
        return "call records"

    async def be_refused(self):
        result = await self.use("move", ticket=(ticket := next(TICKETS)), steps=1)
        expect(result["_meta"]["peppy/error"]["code"], "needs_tasks")
        await self.check_fate(ticket, "declined")
        return "refusals"

    async def subscribe(self):
        if self.modern:
            wanted = {"resourceSubscriptions": [CAMERA]}
            updates = self.stream(self.request("subscriptions/listen", notifications=wanted))
        else:
            expect(await self.ask("resources/subscribe", uri=CAMERA), {})
            updates = self.stream({}, "GET")
        async with aclosing(updates):
            if self.modern:
                expect((await anext(updates))["params"]["notifications"], wanted)
            for _ in range(self.chance.randint(1, 20)):
                update = await anext(updates)
                expect(update["method"], "notifications/resources/updated")
                expect(update["params"]["uri"], CAMERA)
        if not self.modern and self.chance.random() < 0.5:  # Or it ends with the session.
            expect(await self.ask("resources/unsubscribe", uri=CAMERA), {})
        return "subscriptions"

    def plan(self):
        """An action, its goal, how it is to end, and the answer to its question."""
        ending = self.chance.choice(["completed", "completed", "cancelled", "dropped", "declined"])
        member = "grip" if ending == "declined" else self.chance.choice(["move", "grip"])
        endless = ending == "cancelled" or (ending == "dropped" and not self.tasks)
        goal = {"ticket": next(TICKETS), "steps": ENDLESS if endless else self.chance.randint(0, 9)}
        answer = {"action": "accept", "content": {"confirm": ending != "declined"}}
        return member, goal, ending, answer

    async def check_fate(self, ticket, ending):
        """What the robot itself saw: one goal with this ending, or none without a yes."""
        while (history := (await self.answer_of("fate", ticket=ticket))["history"]) == "started":
            await asyncio.sleep(STEP_SECS)
        expect(history, "" if ending == "declined" else f"started {ending}")

    async def run_task(self):
        member, goal, ending, answer = self.plan()
        call = self.request("tools/call", name=self.name(member), arguments=goal)
        if ending == "dropped":  # A task outlives the connection that made it.
            (view,) = [each["result"] async for each in self.stream(call)]
        else:
            view = await self.use(member, **goal)
        task = {"taskId": view["taskId"]}
        expect(view["status"], "input_required" if member == "grip" else "working")
        for _ in range(2 if member == "grip" else 0):  # Twice, and still one goal.
            await self.ask("tasks/update", inputResponses={"confirmation": answer}, **task)
        while (view := await self.ask("tasks/get", **task))["status"] == "working":
            if (feedback := view.get("statusMessage", "")).startswith("{"):
                expect(json.decode(feedback)["ticket"], goal["ticket"])
                if ending == "cancelled":
                    await self.ask("tasks/cancel", **task)
            await asyncio.sleep(STEP_SECS)
        if ending in ("completed", "dropped"):
            expect(view.get("result", view).get("structuredContent", view), goal)
        else:
            expect(view["status"], "cancelled")
        await self.check_fate(goal["ticket"], "completed" if ending == "dropped" else ending)
        return f"tasks, {ending}"

    async def run_in_call(self):
        member, goal, ending, answer = self.plan()
        params, asked = {"name": self.name(member), "arguments": goal}, False
        if self.modern and member == "grip":
            state, asked = (await self.use(member, **goal))["requestState"], True
            params |= {"requestState": state, "inputResponses": {"confirmation": answer}}
        call, result = self.request("tools/call", {"progressToken": 1}, **params), None
        async with aclosing(self.stream(call)) as messages:
            async for message in messages:
                if message.get("method") == "elicitation/create":
                    asked = True
                    await self.tell({"id": message["id"], "result": answer})
                elif "method" not in message:
                    expect(message["id"], call["id"])
                    result = message["result"]
                elif (feedback := message["params"].get("message", "")).startswith("{"):
                    expect(json.decode(feedback)["ticket"], goal["ticket"])
                    if ending == "cancelled" and not self.modern:
                        cancel = {"requestId": call["id"]}
                        await self.tell({"method": "notifications/cancelled", "params": cancel})
                    elif goal["steps"] == ENDLESS:  # With no session, leaving is how to cancel.
                        break
        expect(asked, member == "grip")
        if ending == "completed":
            expect(result.get("structuredContent", result), goal)
        elif ending == "declined":
            expect(result["_meta"]["peppy/error"]["code"], "cancelled")
        else:
            expect(result, None)
        await self.check_fate(goal["ticket"], "cancelled" if ending == "dropped" else ending)
        return f"actions in the call, {ending}"


# Whether it is of 2026-07-28, its profile, and whether it follows tasks.
KINDS = [
    (True, "full", True),
    (True, "tools", True),
    (True, "tools", False),
    (False, "tools", False),
    (False, "full", False),
]


async def keep_visiting(url, number, end, done, problems):
    chance, kind = random.Random(number), KINDS[number % len(KINDS)]
    while time.monotonic() < end and not problems:
        try:
            await Client(url, *kind, chance).visit(done)
        except Exception:
            problems.append(f"Client {number} {kind}: {traceback.format_exc()}")


def sample(process):
    """In the order of `ALLOWED`."""
    return process.memory_info().rss / 2**20, process.num_threads(), process.num_fds()


def growth(samples):
    """Prints the table, and yields each problem."""
    print("| | After warm-up | At the end | Peak | Growth allowed |\n|---|---|---|---|---|")
    for who, rows in samples.items():
        for (what, allowed), series in zip(ALLOWED.items(), zip(*rows, strict=True), strict=True):
            third = len(series) // 3
            first, last = median(series[:third]), median(series[-third:])
            print(f"| {who} {what} | {first:.0f} | {last:.0f} | {max(series):.0f} | {allowed} |")
            if last - first > allowed:
                yield f"{who} {what}: grew by {last - first:.1f}"


async def soak(url, processes, seconds):
    """Returns the problems."""
    async with asyncio.timeout(20), Connection(url) as connection:
        while not await connection.ask("resources/read", uri=CAMERA):
            await asyncio.sleep(0.05)
    start, done, problems = time.monotonic(), Counter(), []
    end, samples = start + seconds, {who: [] for who in processes}
    visits = asyncio.gather(*(keep_visiting(url, n, end, done, problems) for n in range(CLIENTS)))
    while (now := time.monotonic()) < end and not problems:
        for who, process in processes.items() if now - start > WARM_UP_SECS else ():
            samples[who].append(sample(process))
        await asyncio.sleep(0.25)
    await visits
    print(f"| Checked in {time.monotonic() - start:.0f} s | Count |\n|---|---|")
    print(*(f"| {what} | {number:,} |\n" for what, number in sorted(done.items())), sep="")
    if problems:
        return problems
    async with asyncio.timeout(PATIENCE_SECS), Connection(url) as connection:
        left = await connection.ask("tools/call", name="robot.left", arguments={"ticket": 0})
    if goals := left["structuredContent"]["goals"]:
        problems.append(f"{goals} goals are running, or ran without being asked for")
    return [*problems, *growth(samples)]


@contextmanager
def started(*command):
    """Yields the process, and the last word of its first line."""
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            if process.poll() is None:
                process.terminate()


def main(folder, seconds):
    os.environ["PEPPY_HOME"] = str(folder)
    run = ("mcp", "run", write_documents(folder), "--contracts", folder, "--port", 0)
    run += ("--link", "robot=soak_inst@robot", "--audit-log", folder / "audit.jsonl")
    with (
        started(sys.executable, __file__, "--provide", folder) as (provider, router),
        started(PEPPY, *run, "--connect", router) as (server, url),
    ):
        problems = uvloop.run(soak(url, {"Server": server, "Provider": provider}, seconds))
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="with the warm-up (default: 10)")
    parser.add_argument("--provide", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.provide:
        provide(options.provide)
    elif options.minutes * 60 < WARM_UP_SECS + 15:
        parser.error(f"the warm-up takes {WARM_UP_SECS} s, so give at least 1.25 minutes")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), options.minutes * 60)
