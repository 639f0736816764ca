"""A node's manifest, and its instances with the ends of their run logs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from peppy_schema import InvalidDocument, NodeManifest, did_you_mean, draft_node, read_document
from peppy_validate import Caches, Unresolved

from .._errors import StackError
from . import logs
from .folder import built_in_folder
from .status import InstanceStatus, status

_LINES = 40


@dataclass(frozen=True, slots=True)
class NodeInfo:
    identity: str
    manifest: NodeManifest | None
    instances: Sequence[InstanceStatus]
    logs: Mapping[str, Sequence[str]]
    """By instance id."""


def node_info(identity: str) -> NodeInfo:
    """Raises `StackError` if neither the stack nor the caches have the node."""
    known = status()
    instances = [each for each in known.instances if each.node == identity]
    manifest = _manifest(identity)
    if not (manifest or instances):
        hint = did_you_mean(identity, [each.node for each in known.instances])
        raise StackError(
            f"node `{identity}` is in neither the stack nor the repository caches; "
            + (hint or "`peppy stack list` and `peppy repo list` show each `name:tag`")
        )

    def tail(each: InstanceStatus) -> list[str]:
        if each.core_node != known.core_node:
            return [f"(run `peppy node info {identity}` on {each.core_node} to read it)"]
        return logs.tail(Path(each.log), _LINES) if each.log else []

    return NodeInfo(identity, manifest, instances, {i.instance_id: tail(i) for i in instances})


def _manifest(identity: str) -> NodeManifest | None:
    name, _, tag = identity.partition(":")
    with suppress(Unresolved, InvalidDocument):
        if tag == "builtin":
            return draft_node(read_document(built_in_folder(name) / "peppy.json5"))[0]
        return draft_node(Caches().find("node", identity))[0]
    return None
