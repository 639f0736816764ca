"""A small client of MCP 2026-07-28 over HTTP, for the terminal commands.

It blocks, and needs neither the server's libraries nor Zenoh.
"""

from ._answer import Answer, Picture
from ._client import Client
from ._connection import ClientError, ServerError, check_url
from ._doctor import Health, diagnose
from ._tool_call import Progress, Question, ToolCall

__all__ = [
    "Answer",
    "Client",
    "ClientError",
    "Health",
    "Picture",
    "Progress",
    "Question",
    "ServerError",
    "ToolCall",
    "check_url",
    "diagnose",
]
