"""Serves the catalog of an exposure to MCP clients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._audit_log import AuditLog
    from ._calls import Call, Middleware
    from ._descriptors import private_stdout
    from ._endpoint import Endpoint
    from ._profiles import Profile, ProfileRefused, check_profile
    from ._seams import Bridge, Clock
    from ._serve import CannotBind, serve_http
    from ._stdio import serve_stdio
    from ._toolbox import PlainTool, Toolbox, ToolFailed

# Loaded on first use: `client` needs none of them, and stdio needs no web server.
_LATE = {
    "AuditLog": "._audit_log",
    "Bridge": "._seams",
    "Call": "._calls",
    "CannotBind": "._serve",
    "Clock": "._seams",
    "Endpoint": "._endpoint",
    "Middleware": "._calls",
    "PlainTool": "._toolbox",
    "Profile": "._profiles",
    "ProfileRefused": "._profiles",
    "ToolFailed": "._toolbox",
    "Toolbox": "._toolbox",
    "check_profile": "._profiles",
    "private_stdout": "._descriptors",
    "serve_http": "._serve",
    "serve_stdio": "._stdio",
}

__all__ = [
    "AuditLog",
    "Bridge",
    "Call",
    "CannotBind",
    "Clock",
    "Endpoint",
    "Middleware",
    "PlainTool",
    "Profile",
    "ProfileRefused",
    "ToolFailed",
    "Toolbox",
    "check_profile",
    "private_stdout",
    "serve_http",
    "serve_stdio",
]


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(import_module(_LATE[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
