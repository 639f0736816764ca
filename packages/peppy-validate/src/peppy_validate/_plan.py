"""What a launcher resolves to: all that a launch needs, and nothing still to look up."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from peppy_schema import NodeManifest

from ._git import Checkout
from ._server import Server


@dataclass(frozen=True, slots=True)
class PlannedNode:
    manifest: NodeManifest
    checkout: Checkout | None = None
    """Where its files are in git. Without it, they are in the folder of its manifest."""
    server: Server | None = None

    @property
    def source(self) -> str:
        return str(self.checkout or self.manifest.document.path)

    def to_json(self) -> dict[str, Any]:
        manifest = self.manifest
        slots = {
            link_id: {slot.kind: slot.identity, "cardinality": slot.cardinality}
            for link_id, slot in manifest.slots.items()
        }
        return {
            "source": self.source,
            "sha256": manifest.document.sha256,
            "implements": [slot.identity for slot in manifest.implements],
            "slots": slots,
            "consumes": [
                {"link_id": each.link_id, "kind": each.kind, "name": each.name}
                for each in manifest.interfaces
                if each.consumed
            ],
        }


@dataclass(frozen=True, slots=True)
class PlannedInstance:
    instance_id: str
    node: str
    arguments: Mapping[str, Any]
    """With the defaults filled in."""
    env_vars: Mapping[str, str]
    links: Mapping[str, tuple[str, ...]]
    """The instances in each slot."""
    use_sim_time: bool
    placeholder: str | None
    core_node: str | None
    """The machine that it is placed on, if that is not this one."""
    endpoints: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    launcher: str
    nodes: Mapping[str, PlannedNode]
    """By `name:tag`."""
    waves: tuple[tuple[PlannedInstance, ...], ...]
    """The instances in the order of starting. Each links only to those of earlier waves."""

    @property
    def instances(self) -> Iterator[PlannedInstance]:
        return (instance for wave in self.waves for instance in wave)

    def to_json(self) -> dict[str, Any]:
        return {
            "launcher": self.launcher,
            "nodes": {identity: node.to_json() for identity, node in self.nodes.items()},
            "instances": [asdict(instance) for instance in self.instances],
        }
