"""Serves the catalog of an exposure to MCP clients."""

from ._endpoint import Endpoint
from ._modern import REVISION
from ._seams import Bridge, Clock
from ._serve import CannotBind, serve_http

__all__ = ["REVISION", "Bridge", "CannotBind", "Clock", "Endpoint", "serve_http"]
