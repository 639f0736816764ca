"""Holds each instance's links to its node's slots, and orders the instances by them."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from peppy_schema import Finding, InstanceEntry, Pointer, Review, Slot, did_you_mean, nearest

from ._deployments import BESIDE_PEPPY, Deployed
from ._members import listing

_FORMS = {
    "one": "one instance id",
    "zero_or_one": 'one instance id, or `{ vacant: "reason" }`',
    "one_or_more": "a list of at least one instance id",
    "zero_or_more": "a list of instance ids",
}


class Links:
    def __init__(
        self, review: Review, deployed: Mapping[str, Deployed | None], whole: bool
    ) -> None:
        """`deployed` is by instance id. `whole` is false if the launcher may have more."""
        self._review, self._deployed, self._whole = review, deployed, whole

    def bind(self, instance: InstanceEntry, node: Deployed) -> dict[str, tuple[str, ...]]:
        """The instances that fill each slot."""
        self._review.add(self._unmatched(instance, node))
        links: dict[str, tuple[str, ...]] = {}
        for link_id, slot in node.manifest.slots.items():
            at = (*instance.at, "links", link_id)
            links[link_id] = ()
            if link_id in instance.links and slot.kind != "pairing" and self._review.is_whole(at):
                subject = f"{_noun(node)} `{link_id}` of instance `{instance.instance_id}`"
                links[link_id] = self._fill(subject, slot, instance.links[link_id], at)
        return links

    def _unmatched(self, instance: InstanceEntry, node: Deployed) -> Iterator[Finding]:
        slots, noun, at = node.manifest.slots, _noun(node), (*instance.at, "links")
        absent = [link_id for link_id in slots if link_id not in instance.links]
        misspelt = set()
        for link_id in instance.links:
            if link_id not in slots and node.knows_slots:
                misspelt.add(nearest(link_id, absent))
                message = (
                    f"instance `{instance.instance_id}` links `{link_id}`, which is no {noun} of "
                    f"`{node.manifest.identity}` ({noun}s: {listing(slots)})"
                )
                hint = did_you_mean(link_id, absent)
                yield Finding("unknown-slot", (*at, link_id), message, hint, key=True)
        for slot in (slots[link_id] for link_id in absent if link_id not in misspelt):
            if slot.kind != "pairing" and slot.cardinality != "zero_or_more":
                message = (
                    f"{noun} `{slot.link_id}` of instance `{instance.instance_id}` has no link"
                )
                hint = f"under `links`, give it {_FORMS[slot.cardinality]}"
                yield Finding("link-missing", (*at, slot.link_id), message, hint)

    def _fill(self, subject: str, slot: Slot, written: Any, at: Pointer) -> tuple[str, ...]:
        match slot.cardinality, written:
            case ("one" | "zero_or_one", str()):
                named = [(written, at)]
            case ("one_or_more", [_, *_]) | ("zero_or_more", list()):
                named = [(name, (*at, index)) for index, name in enumerate(written)]
            case ("zero_or_one", dict()):
                named = []
            case _:
                message = f"{subject} takes {_FORMS[slot.cardinality]}"
                self._review.add([Finding("link-cardinality", at, message)])
                return ()
        filled: dict[str, None] = {}
        for name, place in named:
            if finding := self._refusal(f"{subject} links to `{name}`", slot, name, place, filled):
                self._review.add([finding])
            elif name in self._deployed:
                filled[name] = None
        return tuple(filled)

    def _refusal(
        self, subject: str, slot: Slot, name: str, at: Pointer, filled: Collection[str]
    ) -> Finding | None:
        if name in filled:
            return Finding("listed-twice", at, f"{subject} twice")
        if "/" in name:
            message = f"{subject}, which is the form of a pairing, and those are not run here"
            return Finding("cannot-run", at, message, BESIDE_PEPPY)
        if name not in self._deployed and self._whole:
            message = f"{subject}, which is not an instance of this launcher"
            return Finding("unknown-instance", at, message, did_you_mean(name, self._deployed))
        node = self._deployed.get(name)
        if node is None or not slot.identity or _fills(node, slot) or not node.knows_implements:
            return None
        lacks = "is not" if slot.kind == "node" else "does not implement contract"
        message = f"{subject}, whose node `{node.manifest.identity}` {lacks} `{slot.identity}`"
        fitting = [other for other, each in self._deployed.items() if each and _fills(each, slot)]
        hint = f"instances that fit: {listing(fitting)}"
        return Finding("link-mismatch", at, message, hint)


def _noun(node: Deployed) -> str:
    return "target" if node.built_in else "slot"


def _fills(node: Deployed, slot: Slot) -> bool:
    if slot.kind == "node":
        return node.manifest.identity == slot.identity
    return any(each.identity == slot.identity for each in node.manifest.implements)


def waves(
    review: Review, entries: Mapping[str, InstanceEntry], needs: Mapping[str, Collection[str]]
) -> list[list[str]]:
    """The instances, each in the wave after the last that it needs."""
    order = {name: index for index, name in enumerate(entries)}
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the links form a circle, so no instance can start first: {' -> '.join(cycle)}"
        review.add([Finding("link-cycle", (*entries[cycle[0]].at, "links"), message)])
    found = []
    while ready := sorter.get_ready():
        found.append(sorted(ready, key=order.__getitem__))
        sorter.done(*ready)
    return found
