"""What every revision says of an endpoint in the same words: who it is, and its lists."""

from typing import Any

from peppy_mapping import Catalog

from ._endpoint import Endpoint
from ._jsonrpc import INVALID_PARAMS, Request, RpcError
from ._profiles import Profile


def server_info(catalog: Catalog) -> dict[str, Any]:
    return {"name": catalog.name, "version": catalog.tag, "title": catalog.title}


def introduction(endpoint: Endpoint, **capabilities: Any) -> dict[str, Any]:
    instructions = endpoint.catalog.instructions
    said = {"instructions": instructions} if instructions else {}
    return {"capabilities": endpoint.capabilities | capabilities, **said}


def listed(
    endpoint: Endpoint, request: Request, profile: Profile, unknown_keys: frozenset[str]
) -> dict[str, Any] | None:
    """`None` if the request is for no list."""
    result: dict[str, Any]
    match request.method:
        case "tools/list":
            result = {"tools": endpoint.tool_list(profile, unknown_keys)}
        case "resources/list":
            result = {"resources": endpoint.resource_list}
        case "resources/templates/list":
            result = {"resourceTemplates": []}
        case _:
            return None
    if request.params.get("cursor") is not None:
        raise RpcError(INVALID_PARAMS, "unknown cursor: every list has one page")
    return result
