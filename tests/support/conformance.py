"""Records what every HTTP client in the tests receives, and holds it to MCP's own schemas."""

import json
from functools import cache

import httpx2
from jsonschema import Draft202012Validator

from .documents import SHARED

CORE, TASKS = "2026-07-28", "tasks-extension"
DEFINITIONS = {
    "server/discover": (CORE, "DiscoverResult"),
    "tools/list": (CORE, "ListToolsResult"),
    "tools/call": (CORE, "CallToolResult"),
    "resources/list": (CORE, "ListResourcesResult"),
    "resources/templates/list": (CORE, "ListResourceTemplatesResult"),
    "resources/read": (CORE, "ReadResourceResult"),
    "subscriptions/listen": (CORE, "SubscriptionsListenResult"),
    "tasks/get": (TASKS, "GetTaskResult"),
    "tasks/update": (TASKS, "UpdateTaskResult"),
    "tasks/cancel": (TASKS, "CancelTaskResult"),
    "notifications/subscriptions/acknowledged": (CORE, "SubscriptionsAcknowledgedNotification"),
    "notifications/resources/updated": (CORE, "ResourceUpdatedNotification"),
    "notifications/tasks": (TASKS, "TaskStatusNotification"),
    -32020: (CORE, "HeaderMismatchError"),
    -32021: (CORE, "MissingRequiredClientCapabilityError"),
    -32022: (CORE, "UnsupportedProtocolVersionError"),
}


@cache
def validator(file, definition):
    schema = json.loads((SHARED / f"mcp-schema/{file}.json").read_bytes())
    return Draft202012Validator({"$ref": f"#/$defs/{definition}", "$defs": schema["$defs"]})


def validate(message, request_body):
    if "method" in message:
        validator(*DEFINITIONS[message["method"]]).validate(message)
    elif "error" in message:
        named = DEFINITIONS.get(message["error"]["code"], (CORE, "JSONRPCErrorResponse"))
        validator(*named).validate(message)
    else:
        validator(CORE, "JSONRPCResultResponse").validate(message)
        result, method = message["result"], json.loads(request_body)["method"]
        task = result["resultType"] == "task"
        validator(*((TASKS, "CreateTaskResult") if task else DEFINITIONS[method])).validate(result)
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
            validate(message, self.request.content if "result" in message else None)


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
