"""The configuration that makes an MCP host use an endpoint. Each gets the `tools` profile."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ._daemon.installation import PEPPY
from ._errors import StackError
from ._token import TOKEN

# The endpoint keeps each deadline itself. A host that gave up first might leave a goal running.
_CALL_SECS = 86_400


@dataclass(frozen=True, slots=True)
class _Host:
    file: str
    section: str = "mcpServers"
    takes_url: bool = True
    """False if the host cannot reach a loopback port."""
    names_transport: bool = False
    settings: dict[str, int] = field(default_factory=dict)
    caution: str = ""
    token: str = f"${{env:{TOKEN}}}"
    """How its file names that variable, so that the token itself stays out of it."""


_HOSTS = {
    "claude-code": _Host(".mcp.json in your project", names_transport=True, token=f"${{{TOKEN}}}"),
    "claude-desktop": _Host("claude_desktop_config.json", takes_url=False),
    "cursor": _Host("~/.cursor/mcp.json"),
    "vscode": _Host(".vscode/mcp.json in your project", "servers", names_transport=True),
    "codex": _Host(
        "~/.codex/config.toml",
        "mcp_servers",
        settings={"tool_timeout_sec": _CALL_SECS},
        caution="Closing Codex's terminal does not stop a running action: press Esc first.",
    ),
    "gemini-cli": _Host(
        "~/.gemini/settings.json",
        names_transport=True,
        settings={"timeout": _CALL_SECS * 1000},
        caution="Esc in Gemini CLI does not stop a running action: quit it instead.",
        token=f"${{{TOKEN}}}",
    ),
}


@dataclass(frozen=True, slots=True)
class HostConfig:
    text: str
    file: str
    """Where the host reads it."""
    caution: str
    """What the host does not do that a user would count on, if anything."""


def takes_url(host: str) -> bool:
    return _HOSTS[host].takes_url


def url_config(host: str, url: str, bearer: bool = False) -> HostConfig:
    """For an endpoint that is served already. Raises `StackError`."""
    if not takes_url(host):
        raise StackError(
            f"`{host}` cannot reach a local port, and starts its servers itself: "
            "give an exposure, with `--mock` or a `--link` for each target"
        )
    name, url = _tools_url(url)
    server: dict[str, Any] = {"url": url}
    if bearer and host == "codex":
        server["bearer_token_env_var"] = TOKEN
    elif bearer:
        server["headers"] = {"Authorization": f"Bearer {_HOSTS[host].token}"}
    return _config(host, name, "http", server)


def stdio_config(host: str, name: str, arguments: Sequence[str]) -> HostConfig:
    """For a server that the host starts, as `peppy ARGUMENTS --stdio` of this installation."""
    server: dict[str, Any] = {"command": PEPPY[0], "args": [*PEPPY[1:], *arguments, "--stdio"]}
    if home := os.environ.get("PEPPY_HOME"):  # Hosts pass on little of their environment.
        server["env"] = {"PEPPY_HOME": os.path.abspath(home)}
    return _config(host, name, "stdio", server)


def claude_code_command(url: str) -> str:
    """The same as `url_config("claude-code", url)`, in one line."""
    return shlex.join(["claude", "mcp", "add", "--transport", "http", *_tools_url(url)])


def _tools_url(url: str) -> tuple[str, str]:
    """The exposure's name, and the URL of its `tools` profile."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise StackError(f"{url} is not a URL: {error}") from None
    path = re.search(r"/([\w-]+)/[\w-]+/mcp/?\Z", parts.path, re.ASCII)
    if not (path and parts.netloc):
        raise StackError(f"{url} is not an endpoint: its path must end in /NAME/TAG/mcp")
    kept = [
        pair for pair in parts.query.split("&") if pair.partition("=")[0] not in ("", "profile")
    ]
    return path[1], parts._replace(query="&".join([*kept, "profile=tools"])).geturl()


def _config(host: str, name: str, transport: str, server: dict[str, Any]) -> HostConfig:
    known = _HOSTS[host]
    server = ({"type": transport} if known.names_transport else {}) | server | known.settings
    if host == "gemini-cli":  # Its policy rules split a tool's full name at an underscore.
        name = name.replace("_", "-")
    if known.file.endswith(".toml"):
        lines = (f"{key} = {_toml(value)}" for key, value in server.items())
        text = "\n".join([f"[{known.section}.{name}]", *lines])
    else:
        text = json.dumps({known.section: {name: server}}, indent=2)
    return HostConfig(text, known.file, known.caution)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    # JSON is TOML here, but for its surrogate pairs and a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
