"""`peppy mcp serve`: the server as a node of a stack, on the documents that the daemon pinned."""

import asyncio
import json
import os
from pathlib import Path

import anyio
import uvloop
from PIL import Image

from peppy_schema import InvalidDocument
from peppy_validate import Server
from peppy_wire import Node, RuntimeConfig, WireError, stop_signals

from ._errors import StackError
from ._links import Link
from ._serving import Deployment, allow_many_connections, serve
from ._token import configured_token


def serve_built_in() -> None:
    """Serve until the daemon or a signal ends it. Raises `StackError`."""
    path = os.environ.get("PEPPY_MCP_SERVE_SPEC")
    if not path:
        raise StackError(
            "PEPPY_MCP_SERVE_SPEC is not set: the daemon runs this command for `peppy stack "
            "launch`. To serve an exposure by hand, use `peppy mcp run`."
        )
    try:
        server = Server.from_spec(json.loads(Path(path).read_bytes()), path)
    except (OSError, ValueError, InvalidDocument) as error:
        raise StackError(f"PEPPY_MCP_SERVE_SPEC ({path}) is refused: {error}") from None
    try:
        config = RuntimeConfig.from_environment()
        deployment = _deployment(server, config)
        with Node(config) as node:
            uvloop.run(_serve(deployment, node))
    except WireError as error:
        raise StackError(str(error)) from None


def _deployment(server: Server, config: RuntimeConfig) -> Deployment:
    if config.node != (server.manifest.name, server.manifest.tag):
        raise StackError(f"PEPPY_RUNTIME_CONFIG is not that of `{server.manifest.identity}`")
    links = {
        target: Link(address.instance_id, address.core_node)
        for target, bound in config.slot_bindings.items()
        for address in bound
    }
    return Deployment(
        server.catalogs,
        links,
        port=config.arguments["port"],
        connect=config.network.endpoints[0],
        namespace=config.network.namespace,
        token=configured_token(),
        # The daemon keeps the run log there too.
        audit_log=Path(os.environ["PEPPY_RUNTIME_CONFIG"]).with_name("audit.jsonl"),
    )


async def _serve(deployment: Deployment, node: Node) -> None:
    allow_many_connections()
    for number in stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, node.stop)
    # Both would load more of themselves on first use, which may be after an upgrade.
    Image.preinit()
    await anyio.sleep(0)
    async with serve(deployment) as served:
        for url in served.urls:
            print(f"Serving {url}", flush=True)
        if deployment.token:
            print("Clients need the bearer token", flush=True)
        await asyncio.to_thread(node.serve)  # Healthy only now that the port is ours.
