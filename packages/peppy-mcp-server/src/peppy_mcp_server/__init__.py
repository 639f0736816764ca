"""Serves the catalog of an exposure to MCP clients."""

from ._descriptors import private_stdout
from ._endpoint import Endpoint
from ._profiles import Profile, ProfileRefused, check_profile
from ._seams import Bridge, Clock
from ._serve import CannotBind, serve_http
from ._stdio import serve_stdio

__all__ = [
    "Bridge",
    "CannotBind",
    "Clock",
    "Endpoint",
    "Profile",
    "ProfileRefused",
    "check_profile",
    "private_stdout",
    "serve_http",
    "serve_stdio",
]
