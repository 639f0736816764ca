"""Machines, each a home with a router port of its own, and the stacks that tests launch on them."""

import json
import os
import shutil
import socket
import time
from contextlib import contextmanager, suppress

import psutil

from peppy_validate import write_index
from support.documents import EXAMPLES, FIXTURES, write
from support.hubs import swap
from support.launchers import deploy, launcher, node
from support.processes import PEPPY, free_port, peppy, running

LAUNCHER = "mcp_camera_and_recording"
SERVER = "mcp_camera_and_recording_v1:builtin"
FRAME = "front_camera.latest_frame"


class Machine:
    def __init__(self, folder, events):
        self.home, self.events, self.router_port = folder, events, free_port()
        self.own = folder / "mcp_exposure_daemon"
        self.env = os.environ | {
            "PEPPY_HOME": str(folder),
            "PEPPY_MESSAGING_PORT": str(self.router_port),
            "EVENTS": str(events),
        }

    def run(self, *arguments, **options):
        return peppy(*arguments, env=self.env, **options)

    def ok(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fails(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def use(self, source):
        self.ok("repo", "init", "--empty")
        self.ok("repo", "add", source, "--top")
        self.ok("repo", "refresh")

    def status(self):
        return json.loads(self.ok("stack", "list", "--json"))

    def instances(self):
        return {each["instance_id"]: each for each in self.status()["instances"]}

    def states(self):
        return {name: each["state"] for name, each in self.instances().items()}

    def noted(self):
        return self.events.read_text().splitlines() if self.events.exists() else []

    def open_gate(self):
        """Let the probes that are slow or lingering go on."""
        self.events.with_suffix(".gate").touch()

    def start(self, *arguments):
        return running(PEPPY, *arguments, env=self.env)

    @contextmanager
    def daemon(self):
        with self.start("service", "serve") as process:
            assert process.stdout.readline().startswith("Core node"), process.stderr.read()
            yield process


def started_under(events):
    """Each process that descends from a command of this test."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("EVENTS") == str(events):
                found.append(process)
    return found


def is_free(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def until(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def robot(folder, port):
    """A copy of the examples that serves on `port`."""
    shutil.copytree(EXAMPLES, folder)
    swap(folder / f"launchers/{LAUNCHER}.json5", "port: 8900", f"port: {port}")
    return folder


def url(port):
    return f"http://127.0.0.1:{port}/camera_and_recording/v1/mcp"


def probe(folder, **execution):
    """Adds the node `probe:v1`, which may link to others of its kind, to a repository."""
    slot = {"name": "probe", "tag": "v1", "link_id": "needs", "cardinality": "zero_or_more"}
    written = node("probe", {"mode": {"$type": "string", "$default": "plain"}}, nodes=[slot])
    written["execution"] |= {"run_cmd": ["python", "probe.py"], **execution}
    write(folder / "probe/peppy.json5", written)
    shutil.copy(FIXTURES / "probe.py", folder / "probe")
    write_index(folder)
    return folder


def instance(name, mode="plain", needs=(), **rest):
    return {"instance_id": name, "arguments": {"mode": mode}, "links": {"needs": needs}, **rest}


def probes(path, *instances, **rest):
    """A launcher of these instances of `probe:v1`."""
    return write(path, launcher(deploy("probe", *instances), **rest))
