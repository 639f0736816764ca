"""The words of MCP 2026-07-28 that both the server and the client use. It imports nothing."""

REVISION = "2026-07-28"

PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
TASKS = "io.modelcontextprotocol/tasks"

STATUS = "peppy/status"
"""In the `_meta` of a read, asks how the resource is doing in place of what it holds."""
