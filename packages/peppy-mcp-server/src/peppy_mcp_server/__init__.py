"""Serves the catalog of an exposure to MCP clients."""

from ._audit_log import AuditLog
from ._calls import Call, Middleware
from ._descriptors import private_stdout
from ._endpoint import Endpoint
from ._profiles import Profile, ProfileRefused, check_profile
from ._seams import Bridge, Clock
from ._serve import CannotBind, serve_http
from ._stdio import serve_stdio
from ._toolbox import PlainTool, Toolbox, ToolFailed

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
