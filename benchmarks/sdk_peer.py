"""The same bridge on the official SDK's low-level server: `sdk_peer.py FOLDER ROUTER`.

It uses our Zenoh consumer and our argument check, so that only the MCP layers differ.
"""

import json
import socket
import sys

import mcp_types as types
import uvicorn
import uvloop
from mcp import MCPError
from mcp.server.lowlevel import Server

from peppy_mapping import from_json, to_json
from peppy_schema import load_contract
from peppy_wire import Consumer, Network
from robot import ADDRESS


async def main(folder: str, router: str) -> None:
    contract = load_contract(f"{folder}/contract.json5")
    small, bulk = contract.services["small"], to_json(contract.topics["bulk"].message)
    to_request, to_answer = from_json(small.request), to_json(small.response)
    latest = {}

    async def call_tool(_, params):
        answer = to_answer(await slot.call(params.name, to_request(params.arguments), 10))
        text = types.TextContent(type="text", text=json.dumps(answer))
        return types.CallToolResult(content=[text], structured_content=answer)

    async def read_resource(_, params):
        if not latest:
            raise MCPError(types.INTERNAL_ERROR, "unavailable")
        contents = types.TextResourceContents(uri=params.uri, text=latest["text"])
        return types.ReadResourceResult(contents=[contents])

    server = Server("peer", on_call_tool=call_tool, on_read_resource=read_resource)
    server.middleware.clear()  # Telemetry.
    app = server.streamable_http_app(json_response=True, stateless_http=True)
    with Consumer(Network((router,))) as consumer:
        slot = consumer.bind(contract, ADDRESS)
        slot.subscribe("bulk", lambda read: latest.update(text=json.dumps(bulk(read()))))
        listener = socket.create_server(("127.0.0.1", 0))
        print(f"Serving http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        config = uvicorn.Config(app, log_level="critical", access_log=False)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
