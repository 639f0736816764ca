"""The files through which a Peppy daemon describes a node and itself."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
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
    slot_bindings: Mapping[str, tuple[Address, ...]] = field(default_factory=dict)
    """The instances that the launcher linked to each slot."""
    use_sim_time: bool = False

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
            slot_bindings=file.slot_bindings(),
            use_sim_time=file.get("node_instance.framework.use_sim_time", bool, False),
        )

    def render(self) -> bytes:
        """The file for a managed node. Peppy's own nodes refuse any key beyond these."""
        assert self.node
        bindings = {slot: list(map(asdict, each)) for slot, each in self.slot_bindings.items()}
        return _render(
            self.network,
            node_name=self.node[0],
            node_tag=self.node[1],
            bound_core_node=self.address.core_node,
            node_instance={
                "instance_id": self.address.instance_id,
                "arguments": self.arguments,
                "framework": {"use_sim_time": self.use_sim_time},
                "slot_bindings": bindings,
            },
            discovery={
                "seed_peers": [],
                "gossip": False,  # With it, one of Peppy's nodes listens on every interface.
                "namespace": self.network.namespace,
                "standard_buffer_size": 128,
                "high_throughput_buffer_size": 1024,
            },
            lifecycle={
                "daemon_grace_secs": self.daemon_grace_secs,
                "shutdown_grace_secs": self.shutdown_grace_secs,
            },
        )


@dataclass(frozen=True, slots=True)
class Daemon:
    core_node: str
    network: Network

    def render(self) -> bytes:
        """The state file by which `find_daemon` finds this process."""
        return _render(
            self.network,
            core_node_name=self.core_node,
            namespace=self.network.namespace,
            daemon_pid=os.getpid(),
        )


def _render(network: Network, **keys: Any) -> bytes:
    host, _, port = network.endpoints[0].partition("/")[2].rpartition(":")
    written = {"messaging_host": host, "messaging_port": int(port), **keys}
    return f"{json.dumps(written, indent=2)}\n".encode()


def find_daemon(path: Path | None = None) -> Daemon | None:
    """The daemon that a state file names, if it runs. By default that of an installed Peppy."""
    path = path or peppy_home() / "daemon_state.json5"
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

    def slot_bindings(self) -> dict[str, tuple[Address, ...]]:
        dotted = "node_instance.slot_bindings"
        try:
            return {
                slot: tuple(Address(each["core_node"], each["instance_id"]) for each in bound)
                for slot, bound in self.get(dotted, dict, {}).items()
            }
        except (LookupError, TypeError):
            problem = "must hold lists of `{ core_node, instance_id }`"
            raise WireError(f"{self._path}: `{dotted}` {problem}") from None

    def router(self) -> str:
        host, port = self.get("messaging_host", str), self.get("messaging_port", int)
        return f"tcp/[{host.strip('[]')}]:{port}" if ":" in host else f"tcp/{host}:{port}"
