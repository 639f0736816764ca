"""Holds each instance's links to its node's slots."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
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

    def bind(self, instance: InstanceEntry, node: Deployed | None) -> dict[str, tuple[str, ...]]:
        """The instances that fill each slot. Where the slot is unknown, they must still exist."""
        slots = node.manifest.slots if node else {}
        if node:
            self._review.add(self._unmatched(instance, node))
        links: dict[str, tuple[str, ...]] = dict.fromkeys(slots, ())
        for link_id, written in instance.links.items():
            at, slot = (*instance.at, "links", link_id), slots.get(link_id)
            if self._review.is_whole(at) and not (slot and slot.kind == "pairing"):
                subject = f"{_noun(node)} `{link_id}` of instance `{instance.instance_id}`"
                links[link_id] = self._fill(subject, slot, written, at)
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
            if slot.kind != "pairing" and slot.cardinality not in ("", "zero_or_more"):
                message = (
                    f"{noun} `{slot.link_id}` of instance `{instance.instance_id}` has no link"
                )
                hint = f"under `links`, give it {_FORMS[slot.cardinality]}"
                yield Finding("link-missing", (*at, slot.link_id), message, hint)

    def _fill(self, subject: str, slot: Slot | None, written: Any, at: Pointer) -> tuple[str, ...]:
        cardinality = slot.cardinality if slot else ""
        match cardinality, written:
            case ("" | "one" | "zero_or_one", str()):
                named = [(written, at)]
            case ("one_or_more", [_, *_]) | ("" | "zero_or_more", list()):
                named = [(name, (*at, index)) for index, name in enumerate(written)]
            case ("" | "zero_or_one", dict()):
                named = []
            case _:
                message = f"{subject} takes {_FORMS[cardinality]}"
                self._review.add([Finding("link-cardinality", at, message)])
                return ()
        filled: dict[str, None] = {}
        for name, place in named:
            if self._review.is_over:
                break
            if finding := self._refusal(f"{subject} links to `{name}`", slot, name, place, filled):
                self._review.add([finding])
            elif slot and name in self._deployed:
                filled[name] = None
        return tuple(filled)

    def _refusal(
        self, subject: str, slot: Slot | None, name: str, at: Pointer, filled: Collection[str]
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
        if not (node and node.knows_implements and slot and slot.identity):
            return None
        fitting = self._fitting.get((slot.kind, slot.identity), {})
        if name in fitting:
            return None
        if node.built_in:
            message = f"{subject}, which is a built-in server, and those fill no slot"
        else:
            lacks = "is not" if slot.kind == "node" else "does not implement contract"
            message = f"{subject}, whose node `{node.manifest.identity}` {lacks} `{slot.identity}`"
        return Finding("link-mismatch", at, message, f"instances that fit: {listing(fitting)}")

    @cached_property
    def _fitting(self) -> dict[tuple[str, str], dict[str, None]]:
        """The instances that can fill a slot, by its kind and identity."""
        fitting: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for name, node in self._deployed.items():
            if node and not node.built_in:  # Servers start last, so nothing can wait for one.
                fitting["node", node.manifest.identity][name] = None
                for implemented in node.manifest.implements:
                    fitting["contract", implemented.identity][name] = None
        return fitting


def _noun(node: Deployed | None) -> str:
    return "target" if node and node.built_in else "slot"
