"""Each speed target, beside its peer in the same run."""

import asyncio
import base64
import json
import sys
import time
from contextlib import AsyncExitStack, contextmanager, nullcontext
from functools import partial
from statistics import median, quantiles

import uvloop

from camera import SIZE
from client import Connection, first_result
from documents import TOOLS, write_documents
from harness import (
    HERE,
    PEPPY,
    ROUNDS,
    in_turns,
    print_head,
    print_row,
    script,
    serving,
    started,
    timed,
)
from load import Question, latencies, rate
from robot import BULK_BYTES, noise

BULK, VIDEO = "peppy://resource/bulk", "peppy://resource/video"
CAMERA_SECS, UPDATES = 2, 20


def report(work, ours, peer, unit, *, least=None, most=None):
    """With `least` more is better, and with `most` less is."""
    ratio = ours / peer
    verdict = "none", ""
    if least or most:
        target, holds = (f"{least}x", ratio >= least) if least else (f"≤ {most}x", ratio <= most)
        verdict = target, "yes" if holds else "**no**"
    figures = (
        f"{each:,.{0 if each >= 100 else 1 if each >= 10 else 2}f} {unit}" for each in (ours, peer)
    )
    print_row(work, *figures, f"{ratio:.2f}x", *verdict)


def ask(url, method, **params):
    return uvloop.run(first_result(url, method, **params))


def calls(url):
    """Each with another argument, so that an answer to the wrong call does not count."""
    return [
        Question(url, "tools/call", partial(echoes, each), name="small", arguments=each)
        for each in ({"value": value} for value in range(-100, 100))
    ]


def echoes(arguments, result):
    return result["structuredContent"] == arguments


def rates(servers, connections, questions):
    urls = [server.address for server in servers]
    return in_turns(*(partial(rate, url, connections, questions(url)) for url in urls), rounds=9)


class Bench:
    """A provider at `endpoint`, and the commands that serve it."""

    def __init__(self, exposure, endpoint):
        self.folder, self.endpoint = exposure.parent, endpoint
        self.ours = *serving([exposure], self.folder, endpoint), "--port", 0
        self.sdk, self.ceiling = (
            script("peers.py", kind, self.folder, endpoint) for kind in ("sdk", "ceiling")
        )
        self.film, self.bare = (
            script("camera.py", role, self.folder, endpoint) for role in ("film", "bare")
        )

    @contextmanager
    def servers(self):
        with started(*self.ours) as ours:
            self.tools = ask(ours.address, "tools/list")["tools"]
            (self.folder / "tools.json").write_text(json.dumps(self.tools))
            with started(*self.sdk) as sdk, started(*self.ceiling) as ceiling:
                yield ours, sdk, ceiling


def tool_calls(servers, topology, connections, least):
    """Gives the row of the ceiling."""
    ours, sdk, ceiling = rates(servers, connections, calls)
    work = f"Tool calls {topology}, {connections} at once"
    report(work, ours, sdk, "/s", least=least)
    return work, f"{ceiling:,.0f} /s", f"{ceiling / sdk:.2f}x"


def profile(server, router, robot):
    """The µs of CPU that a call takes in each process."""
    processes, rounds = (server, router, robot), []
    for _ in range(ROUNDS):
        before = [each.cpu_seconds() for each in processes]
        count = len(latencies(server.address, 32, calls(server.address)))
        used = (each.cpu_seconds() - at for each, at in zip(processes, before, strict=True))
        rounds.append([seconds / count * 1e6 for seconds in used])
    return [f"{median(each):.0f}" for each in zip(*rounds, strict=True)]


def reads_and_lists(bench, ours, sdk):
    snapshot = {"data": base64.b64encode(noise(BULK_BYTES)).decode()}
    for server in (ours, sdk):
        ask(server.address, "resources/read", uri=BULK)

    def reads(url):
        def is_right(result):
            return json.loads(result["contents"][0]["text"]) == snapshot

        return [Question(url, "resources/read", is_right, uri=BULK)]

    def lists(url):
        return [Question(url, "tools/list", lambda result: result["tools"] == bench.tools)]

    for connections, least in [(32, 5), (1, 3)]:
        found = rates((ours, sdk), connections, reads)
        report(f"Reads of 150 KB, {connections} at once", *found, "/s", least=least)
    work = f"`tools/list` of {len(bench.tools)} tools, 32 at once"
    report(work, *rates((ours, sdk), 32, lists), "/s", least=5)


def task_views(url):
    task = {"taskId": ask(url, "tools/call", name="instant")["taskId"]}
    while ask(url, "tasks/get", **task)["status"] == "working":
        time.sleep(0.01)
    ended = task | {"status": "completed"}
    views = [Question(url, "tasks/get", lambda result: ended.items() <= result.items(), **task)]
    found = in_turns(partial(rate, url, 32, views), partial(rate, url, 32, calls(url)))
    report("`tasks/get`, beside our own tool calls", *found, "/s", least=1)


@contextmanager
def answering(command):
    """The server, and the ms from its start to its first answer."""
    began = time.perf_counter()
    with started(*command) as server:
        result = ask(server.address, "tools/call", name="small", arguments={"value": 7})
        assert echoes({"value": 7}, result)
        yield server, (time.perf_counter() - began) * 1000


def starts(bench):
    def start(command):
        with answering(command) as (server, ms):
            return ms, server.resident_mib()

    rounds = [(*start(bench.ours), *start(bench.sdk)) for _ in range(ROUNDS)]
    our_ms, our_mib, sdk_ms, sdk_mib = map(median, zip(*rounds, strict=True))
    report("Start to first answer", our_ms, sdk_ms, "ms", most=0.5)
    report("Resident memory then", our_mib, sdk_mib, "MiB", most=1)


def frames(url):
    asked = {"uri": VIDEO, "_meta": {"peppy/status": True}}
    return ask(url, "resources/read", **asked)["_meta"]["peppy/status"]


@contextmanager
def taking_frames(url):
    began, before = time.perf_counter(), frames(url)
    yield
    seconds, after = time.perf_counter() - began, frames(url)
    assert after["received"] - before["received"] >= 0.9 * 30 * seconds
    assert after["accepted"] - before["accepted"] >= 2 * seconds - 1.5  # The phase is unknown.


def camera_cpu(bench):
    def cpu(process):
        with taking_frames(ours.address):
            before = process.cpu_seconds()
            time.sleep(CAMERA_SECS)
            return 100 * (process.cpu_seconds() - before) / CAMERA_SECS

    with started(*bench.ours) as ours, started(*bench.film), started(*bench.bare) as bare:
        frame = json.loads(ask(ours.address, "resources/read", uri=VIDEO)["contents"][0]["text"])
        assert (frame["width"], frame["height"]) == SIZE
        found = in_turns(partial(cpu, ours), partial(cpu, bare))
        bare.process.terminate()
        # Neither does less of the work.
        assert abs(len(bare.process.stdout.readlines()) - frames(ours.address)["accepted"]) <= 3
    report("CPU for 1080p at 30 Hz, beside a bare subscriber", *found, "%", most=1.3)


def camera_p99(bench, command, subscribes):
    """In ms, with the camera and without."""

    def p99():
        taken = latencies(server.address, 1, calls(server.address), CAMERA_SECS)
        return quantiles(taken, n=100)[98] * 1000

    def filming():
        with started(*bench.film), taking_frames(server.address) if subscribes else nullcontext():
            return p99()

    with started(*command) as server:
        return in_turns(filming, p99)


async def tell(server, subscribers):
    """The server's CPU time for one update, in µs."""
    url = server.address
    async with AsyncExitStack() as stack:
        caller, *streams = [
            await stack.enter_async_context(Connection(url)) for _ in range(subscribers + 1)
        ]
        for stream in streams:
            await stream.listen("peppy://resource/camera")
        before = server.cpu_seconds()
        for _ in range(UPDATES):
            await caller.ask("tools/call", name="shoot", arguments={"width": 16, "height": 16})
            for stream in streams:
                await stream.updated()
            await asyncio.sleep(0.002)  # Past the topic's `max_hz`.
        used = server.cpu_seconds() - before
        await asyncio.sleep(0.2)
        for stream in streams:  # None was told twice.
            stream.reader.feed_eof()
            assert b"resources/updated" not in await stream.reader.read()
    await asyncio.sleep(0.3)  # For the server to let go of them.
    return used / UPDATES * 1e6


def subscribers(server):
    many, few, one = in_turns(*(lambda n=n: uvloop.run(tell(server, n)) for n in (500, 250, 1)))
    each = (many - one) / 499, (few - one) / 249
    report("CPU for each of 500 subscribers to an update, beside 250", *each, "µs", most=1.25)


def commands():
    examples = HERE.parent / "examples"
    check = examples / "exposures/camera_and_recording.json5", "--contracts", examples / "contracts"
    click, usage, checked = in_turns(
        partial(timed, "", sys.executable, "-c", "import click"),
        partial(timed, "Usage", PEPPY, "--help"),
        partial(timed, "No errors", PEPPY, "mcp", "check", *check),
        rounds=15,
    )
    report("`peppy --help`, beside `import click`", usage * 1000, click * 1000, "ms", most=2)
    report("Checking one exposure, beside the same", checked * 1000, click * 1000, "ms", most=4)


def main(folder):
    exposure = write_documents(folder / "served", 200 - TOOLS)
    robot = script("robot.py", exposure.parent)
    print_head("Work", "Ours", "Peer", "Ratio", "Target", "Holds")
    with started(*robot) as peer, Bench(exposure, peer.address).servers() as servers:
        ceilings = [tool_calls(servers, "peer to peer", *each) for each in [(32, 3), (1, 1.5)]]
    with started(*script("router.py")) as router, started(*robot, router.address) as node:
        bench = Bench(exposure, router.address)
        with bench.servers() as servers:
            ours, sdk, _ = servers
            ceilings.append(tool_calls(servers, "through a router", 32, 2.5))
            profiles = [profile(server, router, node) for server in servers]
            with started(*bench.ours, "--audit-log", folder / "audit.jsonl") as audited:
                found = rates((audited, sdk), 32, calls)
            report("The same with `--audit-log`, which the peer lacks", *found, "/s")
            reads_and_lists(bench, ours, sdk)
            task_views(ours.address)
            resident = (server.resident_mib() for server in (ours, sdk))
            report("Resident memory after that", *resident, "MiB", most=1)
            subscribers(ours)
        starts(bench)
        camera_cpu(bench)
        work = "Tool p99 with that camera, beside idle"
        report(work, *camera_p99(bench, bench.ours, subscribes=True), "ms", most=2)
        filming, idle = camera_p99(bench, bench.ceiling, subscribes=False)
        ceilings.append((work, f"{filming:.2f} ms", f"{filming / idle:.2f}x"))
    commands()
    print_head("With no MCP and no subscription", "Ceiling", "Ratio")
    for row in ceilings:
        print_row(*row)
    print_head("µs of CPU for a call", "Server", "Router", "Provider")
    for name, row in zip(("Ours", "The SDK", "The ceiling"), profiles, strict=True):
        print_row(name, *row)
