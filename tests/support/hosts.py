"""One MCP client for every transport and revision, so that a test is written once for them all."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import count

from peppy_mcp_server import serve_http, serve_stdio

from . import mcp_schemas
from .client import REVISION, Client, RpcError, envelope
from .documents import SHARED

OLDER = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
FORMS = {"elicitation": {}}
ACCEPT = {"action": "accept", "content": {"confirm": True}}


class Host:
    """`revision` is `None` for a client that makes no handshake."""

    def __init__(self, revision, profile, capabilities):
        self.revision, self.profile, self.capabilities = revision, profile, capabilities
        self.modern = revision == REVISION
        self.inbox = asyncio.Queue()
        """The server's own requests and notifications."""
        self._ids, self._waiting = count(1), {}

    def name(self, written):
        return written.replace(".", "_") if self.profile == "tools" else written

    async def open(self):
        if self.revision in OLDER:
            info = {"name": "tests", "version": "1"}
            self.introduction = await self.request(
                "initialize",
                protocolVersion=self.revision,
                capabilities=self.capabilities,
                clientInfo=info,
            )
            await self.tell(method="notifications/initialized")

    def start(self, method, token=None, **params):
        """A future for the answer, with the request's `id`."""
        body, headers = envelope(method, **{"capabilities": self.capabilities} | params)
        body["id"] = next(self._ids)
        if not self.modern:
            body["params"], headers = params | {"_meta": {}}, {}
        headers.pop("accept", None)
        if token is not None:
            body["params"]["_meta"]["progressToken"] = token
        answer = self._waiting[body["id"]] = Answer()
        answer.request, answer.id = body, body["id"]
        self._begin(answer, headers)
        return answer

    def request(self, method, **params):
        return self.start(method, **params)

    def call(self, written, /, token=None, **arguments):
        return self.start("tools/call", token, name=self.name(written), arguments=arguments)

    async def cancel(self, answer):
        await self.tell(method="notifications/cancelled", params={"requestId": answer.id})

    async def subscribe(self, uri):
        if self.modern:
            self.start("subscriptions/listen", notifications={"resourceSubscriptions": [uri]})
            await self.next("notifications/subscriptions/acknowledged")
        else:
            assert await self.request("resources/subscribe", uri=uri) == {}

    async def next(self, method):
        async with asyncio.timeout(20):
            message = await self.inbox.get()
        assert message["method"] == method
        return message

    async def ask(self, written, /, **arguments):
        """Call a tool that needs confirmation. Gives its form, and a function to answer it."""
        call = self.call(written, **arguments)
        if self.modern:
            asked = await call

            async def answer(response, **changes):
                params = {"name": self.name(written), "arguments": arguments}
                params |= {"requestState": asked["requestState"], **changes}
                return self.start("tools/call", inputResponses={"confirmation": response}, **params)

            return asked["inputRequests"]["confirmation"]["params"], answer
        question = await self.next("elicitation/create")

        async def answer(response):
            await self.tell(id=question["id"], result=response)
            return call

        return question["params"], answer

    def _receive(self, message, status=None):
        if "method" in message or "id" not in message:
            self.inbox.put_nowait(message)
        elif "error" in message:
            self._waiting.pop(message["id"]).set_exception(RpcError(status, message["error"]))
        else:
            self._waiting.pop(message["id"]).set_result(message["result"])


class Answer(asyncio.Future):
    """Takes attributes."""


class HttpHost(Host):
    transport = "http"

    def connect(self, client):
        self.url, self.http, self._posts = client.url, client.http, []
        self.headers = {"accept": "application/json, text/event-stream"}
        if self.revision:
            self.headers["mcp-protocol-version"] = self.revision

    async def tell(self, **message):
        body = {"jsonrpc": "2.0", **message}
        response = await self.http.post(self.url, json=body, headers=self.headers)
        assert (response.status_code, response.content) == (202, b"")

    async def cancel(self, answer):
        if self.revision in OLDER:
            await super().cancel(answer)
        else:
            answer.stream.cancel()

    async def subscribe(self, uri):
        await super().subscribe(uri)
        if not self.modern:
            self._posts.append(asyncio.create_task(self._take("GET", None, {})))

    async def close(self):
        for post in self._posts:
            post.cancel()
        await asyncio.gather(*self._posts, return_exceptions=True)

    def _begin(self, answer, headers):
        answer.stream = asyncio.create_task(self._take("POST", answer.request, headers))
        self._posts.append(answer.stream)

    async def _take(self, verb, body, headers):
        headers = self.headers | headers
        async with self.http.stream(verb, self.url, json=body, headers=headers) as response:
            if session := response.headers.get("mcp-session-id"):
                self.headers["mcp-session-id"] = session
            if "event-stream" not in response.headers["content-type"]:
                self._receive(json.loads(await response.aread()), response.status_code)
                return
            async for line in response.aiter_lines():
                if line.startswith("data:"):
                    self._receive(json.loads(line[5:]), response.status_code)


class StdioHost(Host):
    transport = "stdio"

    async def connect(self, to_server, from_server):
        loop, self._reader = asyncio.get_running_loop(), asyncio.StreamReader(2**26)
        await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self._reader), from_server
        )
        self.pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, to_server)
        self.reading = asyncio.create_task(self._read())

    async def tell(self, **message):
        self._write({"jsonrpc": "2.0", **message})

    async def close(self):
        self.pipe.close()

    def _begin(self, answer, headers):
        self._write(answer.request)

    def _write(self, message):
        self.pipe.write(json.dumps(message).encode() + b"\n")

    async def _read(self):
        async for line in self._reader:
            message = json.loads(line)
            if SHARED.is_dir():
                request = self._waiting[message["id"]].request if "result" in message else None
                mcp_schemas.validate(message, request, self.revision or OLDER[0])
            self._receive(message)


@asynccontextmanager
async def hosted(endpoint, transport, revision, profile, capabilities=FORMS):
    """Serves the endpoint, over a real socket or real pipes, and gives a host that is connected."""
    host = {"http": HttpHost, "stdio": StdioHost}[transport](revision, profile, capabilities)
    async with (_over_http if transport == "http" else _over_stdio)(endpoint, host):
        await host.open()
        try:
            yield host
        finally:
            await host.close()
            endpoint.clock.advance(10**9)  # Ends the tasks that shutting down would wait for.


@asynccontextmanager
async def _over_http(endpoint, host):
    async with (
        serve_http([endpoint], 0) as [url],
        Client(f"{url}?profile={host.profile}") as client,
    ):
        host.connect(client)
        yield


@asynccontextmanager
async def _over_stdio(endpoint, host):
    (server_in, to_server), (from_server, server_out) = os.pipe(), os.pipe()
    await host.connect(os.fdopen(to_server, "wb"), os.fdopen(from_server, "rb"))
    async with serve_stdio(endpoint, host.profile, (server_in, server_out)) as host.end_of_input:
        os.close(server_in)
        os.close(server_out)
        yield
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())  # For its exit.
    await host.reading
