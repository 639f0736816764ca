"""What runs, as a file. It outlives a killed daemon, so that the next one can clean up."""

import dataclasses
import logging
import secrets
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from peppy_validate import PlannedInstance, RepositoryError, write_atomically

from .folder import folder

logger = logging.getLogger("peppy.daemon")

State = Literal["starting", "running", "unhealthy", "exited", "stopped"]


class InstanceRecord(Struct):
    instance_id: str
    node: str
    wave: int
    endpoints: tuple[str, ...] = ()
    state: State = "starting"
    detail: str = ""
    """How an instance exited."""
    pid: int | None = None
    created: float | None = None
    """With `pid`, which is reused, it names one process."""
    log: str | None = None

    @classmethod
    def planned(cls, instance: PlannedInstance, wave: int) -> "InstanceRecord":
        return cls(instance.instance_id, instance.node, wave, instance.endpoints)

    @property
    def live(self) -> bool:
        return self.state not in ("exited", "stopped")


@dataclasses.dataclass(frozen=True)
class Owner:
    """The daemon that launched a stack. Its name may change, and may be another's too."""

    id: str = ""
    name: str = dataclasses.field(default="", compare=False)


class Share(Struct):
    """One machine's part of a stack. Once that is stopped, its instances stay for their logs."""

    launcher: str = ""
    owner: Owner = Owner()
    open: bool = False
    instances: list[InstanceRecord] = []
    unreachable: bool = False
    stopping: bool = False
    """It was to be stopped, and is as soon as its machine can be reached."""


class Record(Struct):
    format: int = 1
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    core_node: str = ""
    daemon_pid: int | None = None
    """Left set by a daemon that was killed."""
    here: Share = field(default_factory=Share)
    elsewhere: dict[str, Share] = {}
    """By core node, what this daemon placed on others."""

    @property
    def shares(self) -> dict[str, Share]:
        return {self.core_node: self.here, **self.elsewhere}

    @property
    def stack(self) -> Share | None:
        """A share that is not yet stopped, if there is one."""
        return next((share for share in (self.here, *self.elsewhere.values()) if share.open), None)

    @classmethod
    def load(cls) -> "Record":
        try:
            return msgspec.json.decode(_path().read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except msgspec.DecodeError:  # As after a crash: processes are then found by their marks.
            return cls(daemon_pid=0)

    def save(self) -> None:
        try:
            write_atomically(_path(), msgspec.json.encode(self))
        except RepositoryError as error:  # A full disk must not keep a robot from being stopped.
            logger.error("%s", error)


def _path() -> Path:
    return folder() / "stack.json"
