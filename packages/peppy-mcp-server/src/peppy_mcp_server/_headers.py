"""The HTTP headers that repeat a request's body."""

import base64
from collections.abc import Mapping

from ._jsonrpc import Request

Headers = Mapping[bytes, bytes]
"""By lower-case name."""

VERSION = b"mcp-protocol-version"
SESSION = b"mcp-session-id"

# The parameter that `Mcp-Name` repeats.
_NAMED_BY = {
    "tools/call": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}


def repeated(request: Request) -> dict[bytes, str]:
    """What each header must say, since a proxy may have routed or authorised by it."""
    expected = {b"mcp-method": request.method}
    if request.method in _NAMED_BY:
        name = request.params.get(_NAMED_BY[request.method])
        if type(name) is str:
            expected[b"mcp-name"] = name
    return expected


def mismatch(headers: Headers, name: bytes, expected: str) -> str | None:
    value = headers.get(name)
    if value is None:
        return f"header {name.decode()} is missing"
    value = value.strip(b" \t")
    if name == b"mcp-name" and value.startswith(b"=?base64?") and value.endswith(b"?="):
        try:
            value = base64.b64decode(value[9:-2], validate=True)
        except ValueError:
            value = None
    if value == expected.encode():
        return None
    return f"header {name.decode()} does not match the body's `{expected}`"
