"""What runs, read from the daemon's record, so that it needs no daemon and suits any version."""

from dataclasses import dataclass

from .client import daemon_answers
from .record import InstanceRecord, Record, Share


@dataclass(frozen=True, slots=True)
class InstanceStatus:
    instance_id: str
    node: str
    core_node: str
    state: str
    detail: str
    pid: int | None
    endpoints: tuple[str, ...]
    """Those that may be up."""
    log: str | None
    """The path on its own machine."""

    @property
    def description(self) -> str:
        return (
            f"{self.state}: {self.detail}" if self.state == "unknown" else self.detail or self.state
        )


@dataclass(frozen=True, slots=True)
class Status:
    core_node: str | None
    daemon_pid: int | None
    launcher: str | None
    """`None` if no stack runs. `instances` are then those of the last one."""
    coordinator: str | None
    instances: tuple[InstanceStatus, ...]


def status() -> Status:
    runs, record = daemon_answers(), Record.load()
    stack = record.stack
    entries = [(name, s, each) for name, s in record.shares.items() for each in s.instances]
    entries.sort(key=lambda entry: entry[2].wave)
    return Status(
        record.core_node or None,
        record.daemon_pid if runs else None,
        stack.launcher if stack else None,
        stack.owner.name if stack else None,
        tuple(_instance(*entry, runs) for entry in entries),
    )


def _instance(core_node: str, share: Share, each: InstanceRecord, watched: bool) -> InstanceStatus:
    state, detail = str(each.state), each.detail
    if each.live and share.unreachable:
        state, detail = "unknown", "its daemon cannot be reached"
    elif each.live and not watched:
        state, detail = "unknown", "the daemon is gone, or does not answer"
    pid, endpoints = (each.pid, each.endpoints) if each.live else (None, ())
    return InstanceStatus(
        each.instance_id, each.node, core_node, state, detail, pid, endpoints, each.log
    )
