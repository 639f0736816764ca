"""An MCP server for looking into any Zenoh or ROS 2 network."""

from ._serve import serve
from ._settings import BadSettings, Decoder, Settings

__all__ = ["BadSettings", "Decoder", "Settings", "serve"]
