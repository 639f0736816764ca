"""A document to an `Exposure`, with the parse rules that JSON Schema cannot say."""

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

from ._document import Document, StrPath, read_document
from ._exposure import (
    ActionEntry,
    Bounds,
    CallRecord,
    DepthRange,
    Exposure,
    ImageFields,
    Picture,
    Representation,
    ServiceEntry,
    Target,
    TopicEntry,
)
from ._positions import Pointer
from ._raw import entries, identity_in, pin_in, repeats
from ._review import Finding, Review
from ._structure import departures, dotted, require_kind, review_structure


def load_exposure(path: StrPath) -> Exposure:
    """Read an exposure file. Raises `InvalidDocument` with every violation."""
    return parse_exposure(read_document(path))


def parse_exposure(document: Document) -> Exposure:
    """Raises `InvalidDocument` with every violation. Contracts are not consulted."""
    exposure, review = draft_exposure(document)
    review.require_none()
    return exposure


def draft_exposure(document: Document) -> tuple[Exposure, Review]:
    """The exposure as far as it can be read, so that its sound parts can be checked further.

    Where the review has spoiled a value, the model holds a blank: never serve such a draft.
    Raises `InvalidDocument` only for another kind of document.
    """
    require_kind(document, "mcp_exposure")
    review = review_structure(document, "mcp_exposure")
    value = review.sound_value()
    manifest, server, targets = (value.get(key, {}) for key in ("manifest", "server", "targets"))
    record = value.get("call_record", {})
    review.add(_parse_rules(targets, record))
    exposure = Exposure(
        name=manifest.get("name", ""),
        tag=manifest.get("tag", ""),
        labels=tuple(manifest.get("labels", ())),
        title=server.get("title", ""),
        instructions=server.get("instructions"),
        targets=tuple(_target(*named) for named in targets.items()),
        document=document,
        call_record=CallRecord(**record) if len(record) == 3 else None,
    )
    return exposure, review


def excuse_section(review: Review, at: Pointer, kind: str) -> None:
    """Withdraw what is wrong with the entry at `at` only because it is not listed as a `kind`."""
    entry = review.document.value
    for step in at:
        entry = entry[step]
    still = {finding.at for finding in departures(entry, f"mcp_exposure.json#/$defs/{kind}")}
    review.withdraw(
        lambda rule, place: (
            rule in ("unknown-key", "missing-key", "invalid-value")
            and place[: len(at)] == at
            and place[len(at) :] not in still
        )
    )


def _parse_rules(targets: dict[str, Any], call_record: dict[str, Any]) -> Iterator[Finding]:
    claimed: dict[str, Pointer] = {}
    if "tool" in call_record:
        claimed[call_record["tool"]] = ("call_record",)
    for target, written in targets.items():
        for at, kind, member in repeats(written, ("targets", target), "member"):
            message = f"target `{target}` selects {kind} member `{member}` twice"
            yield Finding("member-selected-twice", at, message, spoils=(at,))
        for at, entry in entries(written, ("targets", target)):
            for place, named in ((at, entry), ((*at, "picture"), entry.get("picture", {}))):
                key = "resource" if "resource" in named else "tool"
                if (name := named.get(key)) and (first := claimed.setdefault(name, place)) != place:
                    message = f"public name `{name}` is claimed twice, first by {dotted(first)}"
                    yield Finding("public-name-claimed-twice", (*place, key), message)
            yield from _empty_ranges(at, entry)


def _empty_ranges(at: Pointer, entry: dict[str, Any]) -> Iterator[Finding]:
    for field, bounds in entry.get("restrict", {}).items():
        if len(bounds) == 2 and (low := bounds["min"]) > (high := bounds["max"]):
            place = (*at, "restrict", field)
            message = f"{dotted(place)} has `min` {low} above `max` {high}"
            spoils = ((*place, "min"), (*place, "max"))
            yield Finding("restrict-min-above-max", place, message, spoils=spoils)
    match entry.get("representation", {}).get("depth_range"):
        case {"near": near, "far": far} if near >= far:
            place = (*at, "representation", "depth_range")
            message = f"{dotted(place)} has `near` {near}, which is not below `far` {far}"
            yield Finding("depth-range-empty", place, message, spoils=(place,))


def _target(name: str, written: dict[str, Any]) -> Target:
    at, contract = ("targets", name), written.get("contract", {})
    listed = [(place, entry) for place, entry in entries(written, at) if "member" in entry]
    return Target(
        name=name,
        contract=identity_in(contract),
        sha256=pin_in(contract),
        topics=tuple(_topic(place, entry) for place, entry in listed if place[-2] == "topics"),
        services=tuple(
            _service(place, entry) for place, entry in listed if place[-2] == "services"
        ),
        actions=tuple(_action(place, entry) for place, entry in listed if place[-2] == "actions"),
        at=at,
    )


def _entry(at: Pointer, written: dict[str, Any], key: str) -> tuple[str, str, str, Pointer]:
    return written["member"], written.get(key, ""), written.get("description", ""), at


def _representation(entry: dict[str, Any]) -> Representation | None:
    if not (written := entry.get("representation")):
        return None
    roles = dict.fromkeys(ImageFields.__match_args__, "") | written.get("fields", {})
    depths = written.get("depth_range", {})
    return Representation(
        image=written.get("image", "raw"),
        quality=written.get("quality"),
        fields=ImageFields(**roles),
        depth_range=DepthRange(**depths) if len(depths) == 2 else None,
    )


def _topic(at: Pointer, written: dict[str, Any]) -> TopicEntry:
    picture = written.get("picture")
    return TopicEntry(
        *_entry(at, written, "resource"),
        max_age_ms=written.get("freshness", {}).get("max_age_ms", 0),
        max_hz=float(written.get("update", {}).get("max_hz", 0)),
        representation=_representation(written),
        max_result_bytes=written.get("max_result_bytes"),
        on_oversize=written.get("on_oversize"),
        picture=Picture(**{"tool": "", "description": "", **picture}) if picture else None,
    )


def _service(at: Pointer, written: dict[str, Any]) -> ServiceEntry:
    restrict = {field: Bounds(**bounds) for field, bounds in written.get("restrict", {}).items()}
    return ServiceEntry(
        *_entry(at, written, "tool"),
        operation=written.get("operation", "mutating"),
        deadline_ms=written.get("deadline_ms", 0),
        restrict=MappingProxyType(restrict),
        max_result_bytes=written.get("max_result_bytes"),
        representation=_representation(written),
        on_oversize=written.get("on_oversize"),
    )


def _action(at: Pointer, written: dict[str, Any]) -> ActionEntry:
    return ActionEntry(
        *_entry(at, written, "tool"),
        deadline_ms=written.get("deadline_ms"),
        safety_sensitive=written.get("safety_sensitive", False),
        confirmation_required=written.get("confirmation_required", False),
        progress_timeout_ms=written.get("progress_timeout_ms"),
    )
