"""Records what every HTTP client in the tests receives, and holds it to MCP's own schemas."""

import json
from functools import cache

import httpx2
from jsonschema.validators import validator_for

from .documents import SHARED

CORE, TASKS = "2026-07-28", "tasks-extension"
DEFINITIONS = {
    "initialize": "InitializeResult",
    "ping": "EmptyResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "resources/subscribe": "EmptyResult",
    "resources/unsubscribe": "EmptyResult",
    "subscriptions/listen": "SubscriptionsListenResult",
    "tasks/get": "GetTaskResult",
    "tasks/update": "UpdateTaskResult",
    "tasks/cancel": "CancelTaskResult",
    "elicitation/create": "ElicitRequest",
    "notifications/cancelled": "CancelledNotification",
    "notifications/progress": "ProgressNotification",
    "notifications/subscriptions/acknowledged": "SubscriptionsAcknowledgedNotification",
    "notifications/resources/updated": "ResourceUpdatedNotification",
    "notifications/tasks": "TaskStatusNotification",
    "task": "CreateTaskResult",
    "input_required": "InputRequiredResult",
    -32020: "HeaderMismatchError",
    -32021: "MissingRequiredClientCapabilityError",
    -32022: "UnsupportedProtocolVersionError",
}


@cache
def validator(revision, definition):
    # The two oldest revisions have no schema here, and say nothing that 2025-06-18 cannot.
    file = TASKS if "Task" in definition else max(revision, "2025-06-18")
    schema = json.loads((SHARED / f"mcp-schema/{file}.json").read_bytes())
    key = "$defs" if "$defs" in schema else "definitions"
    return validator_for(schema)({"$ref": f"#/{key}/{definition}", key: schema[key]})


def validate(message, request, revision):
    """`request` is the one that a result answers."""
    if "method" in message:
        validator(revision, DEFINITIONS[message["method"]]).validate(message)
    elif "error" in message:
        named = DEFINITIONS.get(message["error"]["code"], "JSONRPCErrorResponse")
        validator(CORE, named).validate(message)
    else:
        result = message["result"]
        assert (message["jsonrpc"], message["id"]) == ("2.0", request["id"])
        assert ("resultType" in result) == (revision == CORE)
        definition = DEFINITIONS.get(result.get("resultType")) or DEFINITIONS[request["method"]]
        validator(revision, definition).validate(result)
        if "result" in result:
            validator(CORE, "CallToolResult").validate(result["result"])


class Recording(httpx2.AsyncByteStream):
    def __init__(self, request, response):
        self.request, self.stream, self.body = request, response.stream, bytearray()
        self.events = "event-stream" in response.headers.get("content-type", "")

    async def __aiter__(self):
        async for chunk in self.stream:
            self.body += chunk
            yield chunk

    async def aclose(self):
        await self.stream.aclose()

    def messages(self):
        if not self.events:
            return [json.loads(self.body)] if self.body else []
        whole_lines = self.body.split(b"\n")[:-1]
        return [json.loads(line[5:]) for line in whole_lines if line.startswith(b"data:")]

    def validate(self):
        for message in self.messages():
            if isinstance(message, list):  # The tests of batches look at each answer themselves.
                continue
            request = json.loads(self.request.content) if "result" in message else None
            revision = self.request.headers.get("mcp-protocol-version", "2025-11-25")
            validate(message, request, message.get("result", {}).get("protocolVersion", revision))


def record(monkeypatch):
    """The official clients use httpx2 as ours does, so one hook sees them all."""
    recordings, handle = [], httpx2.AsyncHTTPTransport.handle_async_request

    async def recording_handle(transport, request):
        response = await handle(transport, request)
        response.stream = Recording(request, response)
        recordings.append(response.stream)
        return response

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", recording_handle)
    return recordings
