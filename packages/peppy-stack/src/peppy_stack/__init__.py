"""Runs exposures: in the foreground, or in a stack that the daemon launches."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._errors import StackError

if TYPE_CHECKING:
    from ._built_in import serve_built_in
    from ._daemon.client import launch, stop
    from ._daemon.credentials import federate
    from ._daemon.federation import core_node_name, leave_federation
    from ._daemon.node_info import NodeInfo, node_info
    from ._daemon.service import run_daemon
    from ._daemon.status import Status, status
    from ._demo import demo
    from ._hosts import HostConfig, claude_code_command, stdio_config, takes_url, url_config
    from ._links import Link, check_network
    from ._serving import Deployment, Served, mocks, run, serve
    from ._token import configured_token
    from ._topic_decoder import topic_decoder

# Loaded when first used, so that neither `stack list` nor a simulated node loads a web server.
_MODULES = {
    "Deployment": "_serving",
    "HostConfig": "_hosts",
    "Link": "_links",
    "NodeInfo": "_daemon.node_info",
    "Served": "_serving",
    "Status": "_daemon.status",
    "check_network": "_links",
    "claude_code_command": "_hosts",
    "configured_token": "_token",
    "core_node_name": "_daemon.federation",
    "demo": "_demo",
    "federate": "_daemon.credentials",
    "launch": "_daemon.client",
    "leave_federation": "_daemon.federation",
    "mocks": "_serving",
    "node_info": "_daemon.node_info",
    "run": "_serving",
    "run_daemon": "_daemon.service",
    "serve": "_serving",
    "serve_built_in": "_built_in",
    "status": "_daemon.status",
    "stdio_config": "_hosts",
    "stop": "_daemon.client",
    "takes_url": "_hosts",
    "topic_decoder": "_topic_decoder",
    "url_config": "_hosts",
}

__all__ = [
    "Deployment",
    "HostConfig",
    "Link",
    "NodeInfo",
    "Served",
    "StackError",
    "Status",
    "check_network",
    "claude_code_command",
    "configured_token",
    "core_node_name",
    "demo",
    "federate",
    "launch",
    "leave_federation",
    "mocks",
    "node_info",
    "run",
    "run_daemon",
    "serve",
    "serve_built_in",
    "status",
    "stdio_config",
    "stop",
    "takes_url",
    "topic_decoder",
    "url_config",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
