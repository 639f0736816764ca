"""`node/v1`: a program, what it implements and depends on, and how it is run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ._document import Document
from ._message_format import Object, build_object
from ._positions import Pointer
from ._raw import identity_in, pin_in
from ._review import Finding, Review
from ._structure import require_kind, review_structure

_SlotKind = Literal["contract", "node", "pairing"]

_SLOT_KINDS: dict[str, _SlotKind] = {
    "contracts": "contract",
    "nodes": "node",
    "pairings": "pairing",
    "pairing_observers": "pairing",
}


@dataclass(frozen=True, slots=True)
class Slot:
    """An entry of `depends_on`, or of `implements`."""

    link_id: str
    kind: _SlotKind
    identity: str
    sha256: str | None
    cardinality: str
    """Empty in a draft, if it cannot be read."""
    at: Pointer = field(compare=False)


@dataclass(frozen=True, slots=True)
class Interface:
    """A topic, service or action that a node produces or consumes."""

    kind: str
    name: str
    link_id: str | None
    """`None` for a member of the node's own."""
    consumed: bool
    at: Pointer = field(compare=False)


@dataclass(frozen=True, slots=True)
class NodeManifest:
    name: str
    tag: str
    implements: tuple[Slot, ...]
    slots: Mapping[str, Slot]
    """By `link_id`."""
    interfaces: tuple[Interface, ...]
    parameters: Object
    defaults: Mapping[Pointer, Any]
    """By the names that lead to a parameter."""
    build_cmd: tuple[str, ...]
    run_cmd: tuple[str, ...]
    container: bool
    document: Document = field(compare=False, repr=False)

    @property
    def identity(self) -> str:
        return f"{self.name}:{self.tag}"


def draft_node(document: Document) -> tuple[NodeManifest, Review]:
    """The node as far as it can be read. Raises `InvalidDocument` only for another kind."""
    require_kind(document, "node")
    review = review_structure(document, "node")
    value = review.sound_value()
    manifest, execution = value.get("manifest", {}), value.get("execution", {})
    implements = list(_slots(review, manifest, ("manifest",), "implements", "contract"))
    depends_on = manifest.get("depends_on", {})
    slots = [
        slot
        for key, kind in _SLOT_KINDS.items()
        for slot in _slots(review, depends_on, ("manifest", "depends_on"), key, kind)
    ]
    review.add(_parse_rules(implements, slots))
    sound = review.is_whole(("execution", "parameters"))
    parameters = execution.get("parameters", {}) if sound else {}
    node = NodeManifest(
        name=manifest.get("name", ""),
        tag=manifest.get("tag", ""),
        implements=tuple(implements),
        slots={slot.link_id: slot for slot in slots},
        interfaces=tuple(_interfaces(value.get("interfaces", {}))),
        parameters=build_object(parameters),
        defaults=dict(_defaults(parameters, ())),
        build_cmd=tuple(execution.get("build_cmd", ())),
        run_cmd=tuple(execution.get("run_cmd", ())),
        container="container" in execution,
        document=document,
    )
    return node, review


def _slots(
    review: Review, parent: dict[str, Any], at: Pointer, key: str, kind: _SlotKind
) -> Iterator[Slot]:
    for index, written in enumerate(parent.get(key, ())):
        if "link_id" in written:
            place = (*at, key, index)
            pin = None if kind == "pairing" else pin_in(written)
            unwritten = "" if review.is_spoiled((*place, "cardinality")) else "one"
            link_id, cardinality = written["link_id"].strip(), written.get("cardinality", unwritten)
            yield Slot(link_id, kind, identity_in(written), pin, cardinality, place)


def _parse_rules(implements: list[Slot], slots: list[Slot]) -> Iterator[Finding]:
    link_ids: dict[str, Slot] = {}
    for slot in (*implements, *slots):
        at = (*slot.at, "link_id")
        if not re.search("[A-Za-z0-9]", slot.link_id):
            message = "a `link_id` needs an ASCII letter or digit"
            yield Finding("invalid-value", at, message, spoils=(at,))
        elif link_ids.setdefault(slot.link_id, slot) is not slot:
            message = f"`link_id` `{slot.link_id}` is given twice"
            yield Finding("listed-twice", at, message, spoils=(at,))
    contracts: dict[str, Slot] = {}
    for slot in implements:
        if slot.identity and contracts.setdefault(slot.identity, slot) is not slot:
            message = f"contract `{slot.identity}` is implemented twice"
            yield Finding("listed-twice", slot.at, message, spoils=(slot.at,))


def _interfaces(written: dict[str, Any]) -> Iterator[Interface]:
    for section, lists in written.items():
        for key, entries in lists.items():
            for index, entry in enumerate(entries):
                if "name" in entry:
                    link_id = entry["link_id"].strip() if "link_id" in entry else None
                    at = ("interfaces", section, key, index)
                    yield Interface(section[:-1], entry["name"], link_id, key == "consumes", at)


def _defaults(group: dict[str, Any], at: Pointer) -> Iterator[tuple[Pointer, Any]]:
    for name, written in group.items():
        if name == "$default":
            yield at, written
        elif isinstance(written, dict):
            yield from _defaults(written, (*at, name))
