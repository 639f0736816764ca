"""What we are measured against: `peers.py sdk|ceiling FOLDER ENDPOINT`.

Both use our Zenoh consumer, so that only the MCP layers differ. FOLDER holds the contract, and our
answer to `tools/list` as `tools.json`.
"""

import json
import socket
import sys
from pathlib import Path

import uvicorn
import uvloop

from documents import ADDRESS
from peppy_mapping import from_json, to_json
from peppy_schema import load_contract
from peppy_wire import Consumer, Network


def sdk(folder, contract, slot):
    """The same bridge on the official SDK's low-level server, as fast as it goes."""
    import mcp_types as types
    from mcp import MCPError
    from mcp.server.lowlevel import Server

    small, bulk = contract.services["small"], to_json(contract.topics["bulk"].message)
    to_request, to_answer = from_json(small.request), to_json(small.response)
    listed = types.ListToolsResult(tools=json.loads(Path(folder, "tools.json").read_text()))
    tools = listed.model_dump(by_alias=True, mode="json", exclude_none=True)
    latest = {}

    async def call_tool(_, params):
        answer = to_answer(await slot.call(params.name, to_request(params.arguments), 10))
        text = types.TextContent(type="text", text=json.dumps(answer))
        return types.CallToolResult(content=[text], structured_content=answer)

    async def list_tools(*_):
        return tools

    async def read_resource(*_):
        if not latest:
            raise MCPError(types.INTERNAL_ERROR, "unavailable")
        return latest["result"]

    def on_message(read):
        text = json.dumps(bulk(read()))
        contents = types.TextResourceContents(uri="peppy://resource/bulk", text=text)
        latest["result"] = types.ReadResourceResult(contents=[contents])

    slot.subscribe("bulk", on_message)
    server = Server(
        "peer",
        on_call_tool=call_tool,
        on_list_tools=list_tools,
        on_read_resource=read_resource,
        get_tool_input_schema=lambda _: None,  # Or it lists the tools for each call.
    )
    server.middleware.clear()  # Telemetry.
    starlette = server.streamable_http_app(json_response=True, stateless_http=True)

    async def app(scope, receive, send):
        """Starlette only starts it: requests skip its routing."""
        handle = server.session_manager.handle_request if scope["type"] == "http" else starlette
        await handle(scope, receive, send)

    return {"app": app}


def ceiling(folder, contract, slot):
    """No MCP and no check at all: what HTTP and Zenoh alone allow."""
    from msgspec.json import decode, encode

    from peppy_mcp_server._connection import Connection

    async def app(scope, receive, send):
        params = decode((await receive())["body"])["params"]
        answer = await slot.call(params["name"], params["arguments"], 10)
        body = encode({"result": {"structuredContent": answer}})
        headers = [(b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return {"app": app, "http": Connection, "lifespan": "off"}


async def main(kind: str, folder: str, endpoint: str) -> None:
    contract = load_contract(f"{folder}/contract.json5")
    with Consumer(Network((endpoint,))) as consumer:
        make = {"sdk": sdk, "ceiling": ceiling}[kind]
        options = make(folder, contract, consumer.bind(contract, ADDRESS))
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        quiet = {"log_level": "critical", "access_log": False, "server_header": False}
        config = uvicorn.Config(**options, **quiet, proxy_headers=False, ws="none")
        print(f"Serving http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
