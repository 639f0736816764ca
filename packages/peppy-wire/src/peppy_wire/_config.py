"""The files through which a Peppy daemon describes a node and itself."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from peppy_schema import InvalidDocument, peppy_home, read_document

from ._errors import WireError
from ._keys import Address
from ._session import DEFAULT_NAMESPACE, STANDALONE_CORE_NODE, Network

_REQUIRED: Any = object()
_DAEMON_GRACE_SECS = 180
_SHUTDOWN_GRACE_SECS = 5


@dataclass(frozen=True, slots=True)
class RuntimeConfig:
    """Who a node is and where it runs. The defaults describe a standalone node."""

    address: Address = field(default_factory=lambda: Address(STANDALONE_CORE_NODE, "standalone"))
    network: Network = field(default_factory=Network)
    node: tuple[str, str] | None = None
    """The name and tag of a node that a daemon manages."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    daemon_grace_secs: float = _DAEMON_GRACE_SECS
    shutdown_grace_secs: float = _SHUTDOWN_GRACE_SECS

    @classmethod
    def from_environment(cls, instance_id: str = "standalone") -> "RuntimeConfig":
        """The file that `PEPPY_RUNTIME_CONFIG` names, or else a standalone `instance_id`."""
        path = os.environ.get("PEPPY_RUNTIME_CONFIG")
        if not path:
            return cls(Address(STANDALONE_CORE_NODE, instance_id))
        file = _File(Path(path))
        seeds = tuple(file.get("discovery.seed_peers", list, []))
        return cls(
            Address(file.get("bound_core_node", str), file.get("node_instance.instance_id", str)),
            Network(
                seeds or (file.router(),), file.get("discovery.namespace", str, DEFAULT_NAMESPACE)
            ),
            node=(file.get("node_name", str), file.get("node_tag", str)),
            arguments=file.get("node_instance.arguments", dict, {}),
            daemon_grace_secs=file.get("lifecycle.daemon_grace_secs", int, _DAEMON_GRACE_SECS),
            shutdown_grace_secs=file.get(
                "lifecycle.shutdown_grace_secs", int, _SHUTDOWN_GRACE_SECS
            ),
        )


@dataclass(frozen=True, slots=True)
class Daemon:
    core_node: str
    network: Network


def find_daemon() -> Daemon | None:
    """The Peppy daemon that runs from this user's home folder, if one does."""
    path = peppy_home() / "daemon_state.json5"
    if not os.path.exists(path):
        return None
    file = _File(path)
    pid = file.get("daemon_pid", int, None)
    if pid is not None and not _is_running(pid):  # The file survives a crash.
        return None
    network = Network((file.router(),), file.get("namespace", str, DEFAULT_NAMESPACE))
    return Daemon(file.get("core_node_name", str), network)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except PermissionError:
        return True
    except (ProcessLookupError, OverflowError):
        return False
    return True


class _File:
    """Reads only the keys that we need, since Peppy adds others from version to version."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._value = read_document(path).value
        except InvalidDocument as error:
            raise WireError(str(error)) from None

    def get(self, dotted: str, kind: type, default: Any = _REQUIRED) -> Any:
        value = self._value
        for key in dotted.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is None and default is not _REQUIRED:
            return default
        if type(value) is not kind:
            problem = "is missing" if value is None else f"must be of type {kind.__name__}"
            raise WireError(f"{self._path}: `{dotted}` {problem}")
        return value

    def router(self) -> str:
        host, port = self.get("messaging_host", str), self.get("messaging_port", int)
        return f"tcp/[{host.strip('[]')}]:{port}" if ":" in host else f"tcp/{host}:{port}"
