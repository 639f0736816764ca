"""Times resolving, launching, listing and stopping.

Every run is a new process, and counts only if it prints the right result.
"""

import json
import os
from functools import partial
from pathlib import Path

from harness import PEPPY, free_port, measure, timed

EXAMPLES = Path(__file__).parents[1] / "examples"
SIZES = (3, 50)
RESOLVED_ONLY = (1000, 10_000)


def write_launcher(path, size):
    """The example's camera and server, and recorders for the rest."""
    links = {"front_camera": "camera", "recorder": "recorder_0"}
    server = {"instance_id": "server", "arguments": {"port": free_port()}, "links": links}
    recorders = [{"instance_id": f"recorder_{index}"} for index in range(size - 2)]
    deployments = [
        {"source": {"name": "uvc_camera:v1"}, "instances": [{"instance_id": "camera"}]},
        {"source": {"name": "episode_recorder:v1"}, "instances": recorders},
        {"source": {"exposures": ["camera_and_recording:v1"]}, "instances": [server]},
    ]
    path.write_text(json.dumps({"peppy_schema": "launcher/v1", "deployments": deployments}))


def one_round(launcher, size):
    write_launcher(launcher, size)
    yield "`peppy stack resolve`", timed("/v1/mcp", PEPPY, "stack", "resolve", launcher)
    if size in RESOLVED_ONLY:
        return
    try:
        for label in ("with no daemon running", "in place of the same stack"):
            seconds = timed(f"{size} instances", PEPPY, "stack", "launch", launcher)
            yield f"`peppy stack launch`, {label}", seconds
        yield "`peppy stack list`", timed("/v1/mcp", PEPPY, "stack", "list")
        yield "`peppy node info`", timed("run log", PEPPY, "node", "info", "episode_recorder:v1")
    finally:
        seconds = timed("stopped", PEPPY, "stack", "stop")
    yield "`peppy stack stop`", seconds


def main(scratch):
    os.environ.update(PEPPY_HOME=str(scratch / "home"), PEPPY_MESSAGING_PORT=str(free_port()))
    timed("listed in", PEPPY, "repo", "init", "--empty")
    timed("Added", PEPPY, "repo", "add", EXAMPLES)
    timed("items", PEPPY, "repo", "refresh")
    measure(partial(one_round, scratch / "a.json5"), (*SIZES, *RESOLVED_ONLY), "instances")
