"""Holds a node's manifest to the contracts and the nodes that it names."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from peppy_schema import (
    Document,
    Finding,
    InvalidDocument,
    NodeManifest,
    Review,
    Slot,
    did_you_mean,
    draft_node,
    nearest,
)

from ._arguments import wrong_defaults
from ._check import Checked
from ._contracts import ContractReferences
from ._members import listing, members_of
from ._places import Unresolved
from ._resolver import Resolver

_Members = Mapping[str, Collection[str]]
"""The names of each kind of member."""


@dataclass(frozen=True, slots=True)
class CheckedNode:
    checked: Checked
    manifest: NodeManifest
    review: Review
    contracts: tuple[Document, ...]


def check_node(document: Document, resolver: Resolver) -> CheckedNode:
    node, review = draft_node(document)
    review.add(wrong_defaults(node))
    references = ContractReferences(review, resolver)
    contracts = []
    declared: dict[Slot, _Members] = {}
    for slot in (*node.implements, *node.slots.values()):
        if slot.identity and slot.kind == "contract":
            draft = references.resolve(f"`{slot.link_id}`", slot.at, slot.identity, slot.sha256)
            if draft and not draft.violations:
                contracts.append(draft.contract.document)
                declared[slot] = members_of(draft.contract)
        elif slot.identity and slot.kind == "node":
            # If it cannot be found, it cannot be deployed either, and so nothing links to it.
            with suppress(Unresolved, InvalidDocument):
                other, its_review = draft_node(resolver.find("node", slot.identity))
                if not its_review.violations:
                    declared[slot] = _produced(other)
    if all(review.is_whole(("manifest", key)) for key in ("implements", "depends_on")):
        review.add(_interface_rules(node, declared, review.is_whole(("interfaces",))))
    violations = (*review.violations, *references.violations)
    checked = Checked(document.path, node.identity, violations, kind="node")
    return CheckedNode(checked, node, review, tuple(contracts))


def _produced(node: NodeManifest) -> _Members:
    return {
        kind: {each.name for each in node.interfaces if each.kind == kind and not each.consumed}
        for kind in ("topic", "service", "action")
    }


def _interface_rules(
    node: NodeManifest, declared: Mapping[Slot, _Members], whole: bool
) -> Iterator[Finding]:
    """`whole` is false if some of the node's interfaces could not be read."""
    implements = {slot.link_id: slot for slot in node.implements}
    listed: set[tuple[str | None, str, str | None, bool]] = set()
    meant = set()  # A misspelt member is one mistake: it is not left out as well.
    unknown = set()  # So is a `link_id` that is not declared, however many members have it.
    for each in node.interfaces:
        key, at = (each.link_id, each.kind, each.name, each.consumed), (*each.at, "name")
        if key in listed:
            yield Finding("listed-twice", at, f"{each.kind} `{each.name}` is listed twice")
            continue
        listed.add(key)
        if each.link_id is None:
            continue
        slots, section = (node.slots, "depends_on") if each.consumed else (implements, "implements")
        if each.link_id in node.slots and node.slots[each.link_id].kind == "pairing":
            continue
        if (slot := slots.get(each.link_id)) is None:
            if (section, each.link_id) in unknown:
                continue
            unknown.add((section, each.link_id))
            message = f"`{section}` has no `link_id` `{each.link_id}` (it has: {listing(slots)})"
            hint = did_you_mean(each.link_id, slots)
            yield Finding("unknown-slot", (*each.at, "link_id"), message, hint)
        elif slot in declared and each.name not in (names := declared[slot][each.kind]):
            meant.add((each.link_id, each.kind, nearest(each.name, names), each.consumed))
            message = (
                f"{slot.kind} `{slot.identity}` declares no {each.kind} `{each.name}` "
                f"(declared {each.kind}s: {listing(names)})"
            )
            yield Finding("unknown-member", at, message, did_you_mean(each.name, names))
    listed |= meant
    for slot in node.implements if whole and not unknown else ():
        for kind, names in declared.get(slot, {}).items():
            if missing := [n for n in names if (slot.link_id, kind, n, False) not in listed]:
                message = (
                    f"the node implements `{slot.identity}` but not its {kind}s {listing(missing)}"
                )
                hint = f"list each under `interfaces.{kind}s`, with `link_id` `{slot.link_id}`"
                yield Finding("member-not-implemented", slot.at, message, hint)
