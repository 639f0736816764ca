"""The commands that write, review, serve and call an exposure, on small and on large input.

Every run is a new process, and counts only if it prints the right result.
"""

import json
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

import uvloop

from documents import TOOLS, write_documents
from harness import (
    PEPPY,
    ROUNDS,
    in_turns,
    measure,
    print_head,
    print_row,
    script,
    serving,
    started,
    timed,
)
from load import rate
from targets import answering, ask, calls
from ways import Stdio

SIZES = (10, 200, 2000)
EXPOSURES = (1, 5, 50)


def one_round(folders, urls, size):
    folder, url = folders[size], urls[size]
    exposure, contracts = folder / "mcp_exposure.json5", ("--contracts", folder)
    floats = json.dumps({"values": [0.125] * 50 * size})
    for label, expected, *arguments in [
        ("check", "No errors", exposure, *contracts),
        ("catalog", "extra_0", exposure, *contracts),
        ("new", "extra_0", folder / "contract.json5"),
        ("diff", "extra_0", exposure, folder / "changed.json5", *contracts),
        ("list", "extra_0", url),
        ("read", "data", url, "bulk"),
    ]:
        seconds = timed(expected, PEPPY, "mcp", label, *arguments, status=int(label == "diff"))
        yield f"`peppy mcp {label}`", seconds
    call = PEPPY, "mcp", "call", url, "floats", "-"
    yield "`peppy mcp call`, with 50 floats for each tool", timed("0.125", *call, input=floats)


def by_tools(scratch, stack, router):
    folders, urls = {size: scratch / str(size) for size in SIZES}, {}
    for size, folder in folders.items():
        exposure = write_documents(folder, size - TOOLS)
        (folder / "changed.json5").write_text(exposure.read_text().replace("10000", "5000"))
        command = serving([exposure], folder, router)
        urls[size] = stack.enter_context(started(*command, "--port", 0)).address
    measure(partial(one_round, folders, urls), SIZES, "tools")


def by_exposures(exposure, router):
    copies = [exposure.with_name(f"copy_{index}.json5") for index in range(max(EXPOSURES))]
    for copy in copies:
        document = json.loads(exposure.read_text())
        document["manifest"]["name"] = copy.stem
        copy.write_text(json.dumps(document))

    def one(count):
        command = *serving(copies[:count], exposure.parent, router), "--port", 0
        with answering(command) as (server, ms):
            urls = [server.address.replace("copy_0", copy.stem) for copy in copies[:count]]
            questions = [question for url in urls for question in calls(url)[:4]]
            return ms, rate(server.address, 32, questions), server.resident_mib()

    rounds = [[one(count) for count in EXPOSURES] for _ in range(ROUNDS)]
    print_head("Exposures on one port", "First answer, ms", "Tool calls/s", "Resident, MiB")
    for count, runs in zip(EXPOSURES, zip(*rounds, strict=True), strict=True):
        print_row(str(count), *(f"{median(each):,.0f}" for each in zip(*runs, strict=True)))


def first_frame():
    began = time.perf_counter()
    with started(PEPPY, "demo", "--port", 0) as demo:
        ask(demo.address, "resources/read", uri="peppy://resource/front_camera.latest_frame")
        return time.perf_counter() - began


async def over_stdio(command, name, arguments, expected):
    began = time.perf_counter()
    async with Stdio(*command) as server:
        result = await server.ask("tools/call", name=name, arguments=arguments)
        assert expected in result["content"][0]["text"], result
        return time.perf_counter() - began


def first_answers(router):
    demo = (PEPPY, "demo", "--stdio"), "front_camera_info", {}, "width"
    zenoh = (PEPPY, "zenoh", "mcp"), "zenoh_info", {"connect": router}, "session_zid"
    starts = {
        "`peppy demo`, to the first frame": first_frame,
        "`peppy demo --stdio`, to a tool's answer": lambda: uvloop.run(over_stdio(*demo)),
        "`peppy zenoh mcp`, to a tool's answer": lambda: uvloop.run(over_stdio(*zenoh)),
    }
    print_head("From the start of", "ms")
    for label, seconds in zip(starts, in_turns(*starts.values()), strict=True):
        print_row(label, f"{seconds * 1000:.0f}")


def main(scratch):
    exposure = write_documents(scratch / "served")
    with ExitStack() as stack:
        router = stack.enter_context(started(*script("router.py"))).address
        stack.enter_context(started(*script("robot.py", exposure.parent, router)))
        first_answers(router)
        by_exposures(exposure, router)
        by_tools(scratch, stack, router)
