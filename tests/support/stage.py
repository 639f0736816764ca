"""A router, a provider and `peppy mcp run`, each a process that a fault can be done to."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import AsyncExitStack
from itertools import count
from urllib.parse import urlsplit

from peppy_schema import read_document

from .client import Client, envelope, eventually
from .documents import EXAMPLES, ROOT, write
from .processes import PEPPY, free_port

FRAME, INFO = "front_camera.latest_frame", "front_camera.info"
FRAME_URI = f"peppy://resource/{FRAME}"
SWITCH, RECORD = "front_camera.set_brightness", "recorder.record_episode"


class Process(subprocess.Popen):
    """Writes to files, so that it never waits for a reader."""

    def __init__(self, command, path, env, stdout=None):
        self._out, self._err = path.with_suffix(".out"), path.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            pipes = {"stdin": subprocess.PIPE, "stdout": stdout or out, "stderr": err}
            super().__init__(list(map(str, command)), cwd=ROOT / "tests", env=env, **pipes)

    def lines(self):
        return self._out.read_text().split("\n")[:-1]

    def log(self):
        return self._err.read_text()

    def events(self):
        """Of an actor, after `ready`."""
        return [event for line in self.lines() if (event := line.split(" ", 1)[1]) != "ready"]

    async def said(self, event):
        """When an actor did."""
        found = await eventually(lambda: [x for x in self.lines() if x.endswith(f" {event}")])
        return float(found[0].split()[0])

    def tell(self, line):
        self.stdin.write(f"{line}\n".encode())
        self.stdin.flush()

    def ask(self, id, method, **params):
        """A server over stdio."""
        self.tell(json.dumps(envelope(method, **params)[0] | {"id": id}))

    async def exit_code(self):
        await eventually(lambda: self.poll() is not None)
        return self.returncode


class Stage(AsyncExitStack):
    """Leaving it kills what it started."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.endpoint = folder, f"tcp/127.0.0.1:{free_port()}"
        self.env = {"PEPPY_HOME": str(folder / "home")}
        self.processes, self._numbers = [], count()

    async def start(self, role="provider", **options):
        """All three, of which the server is known to reach the provider."""
        await self.start_router()
        await asyncio.gather(self.start_provider(role), self.start_server(**options))
        if not options.get("stdio"):
            await self.answers()

    async def start_router(self):
        self.router = await self._actor("router")

    async def start_provider(self, role="provider"):
        self.provider = await self._actor(role)

    async def start_server(self, action=(), topic=(), core="@robot", stdio=False, stdout=None):
        """Of the example, with no confirmation. `action` and `topic` change keys; None removes."""
        exposure = read_document(EXAMPLES / "exposures/camera_and_recording.json5").value
        camera, recorder = exposure["targets"].values()
        recorder["actions"][0] |= {"confirmation_required": False, **dict(action)}
        changed = camera["topics"][0] | dict(topic)
        camera["topics"][0] = {key: value for key, value in changed.items() if value is not None}
        path = write(self.folder / "exposure.json5", exposure)
        command = [PEPPY, "mcp", "run", path, "--contracts", EXAMPLES / "contracts"]
        command += [f"--link={target}=recorder_inst{core}" for target in exposure["targets"]]
        command += ["--connect", self.endpoint, "--namespace", "local"]
        command += ["--stdio"] if stdio else ["--port", 0]
        server = self.server = self._spawn(command, stdout)

        def is_up():
            assert server.poll() is None, server.log()
            return "Serving" in server.log() if stdio else "Ctrl-C" in "".join(server.lines())

        await eventually(is_up)
        if not stdio:
            self.client = await self.enter_async_context(Client(server.lines()[0].split()[-1]))

    async def answers(self):
        async def attempt():
            return "structuredContent" in await self.client.call(INFO)

        await eventually(attempt)

    async def moving(self, name="a"):
        """The id of a task whose goal runs."""
        task_id = await self.client.start(RECORD, episode_name=name)
        await self.client.feedback(task_id)
        return task_id

    async def moving_over_stdio(self, name="a"):
        tool = RECORD.replace(".", "_")
        self.server.ask(
            1, "tools/call", capabilities={}, name=tool, arguments={"episode_name": name}
        )
        await self.provider.said(f"started {name}")

    def unread(self, method, query="", times=1, **params):
        """A connection that sends a request and never reads."""
        url, (message, headers) = urlsplit(self.client.url), envelope(method, **params)
        body = json.dumps(message)
        headers |= {"host": url.netloc, "content-type": "application/json"}
        head = "".join(f"{k}: {v}\r\n" for k, v in headers.items())
        request = f"POST {url.path}{query} HTTP/1.1\r\n{head}content-length: {len(body)}\r\n\r\n"
        connection = self.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect((url.hostname, url.port))
        connection.sendall((request + body).encode() * times)
        return connection

    async def _actor(self, role):
        process = self._spawn([sys.executable, "-m", "support.actors", role, self.endpoint])
        await process.said("ready")
        return process

    def _spawn(self, command, stdout=None):
        path = self.folder / str(next(self._numbers))
        process = self.enter_context(Process(command, path, os.environ | self.env, stdout))
        self.callback(process.kill)
        self.processes.append(process)
        return process
