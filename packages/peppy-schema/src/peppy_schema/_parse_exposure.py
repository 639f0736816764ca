"""A document to an `Exposure`, with the parse rules that JSON Schema cannot say."""

from collections.abc import Iterator
from types import MappingProxyType
from typing import Any

from ._document import Document, StrPath, read_document
from ._exposure import (
    ActionEntry,
    Bounds,
    Exposure,
    ImageFields,
    Representation,
    ServiceEntry,
    Target,
    TopicEntry,
)
from ._positions import Pointer
from ._raw import entries, pairs, repeats
from ._structure import dotted, require_kind, require_structure
from ._violation import Violation


def load_exposure(path: StrPath) -> Exposure:
    """Read an exposure file. Raises `InvalidDocument` with every violation."""
    return parse_exposure(read_document(path))


def parse_exposure(document: Document) -> Exposure:
    """Raises `InvalidDocument` with every violation. Contracts are not consulted."""
    require_kind(document, "mcp_exposure")
    require_structure(document, "mcp_exposure", _parse_rules(document))
    manifest, server = document.value["manifest"], document.value["server"]
    return Exposure(
        name=manifest["name"],
        tag=manifest["tag"],
        labels=tuple(manifest.get("labels", ())),
        title=server["title"],
        instructions=server.get("instructions"),
        targets=tuple(_target(*named) for named in pairs(document.value, "targets")),
        document=document,
    )


def _parse_rules(document: Document) -> Iterator[Violation]:
    claimed: dict[str, Pointer] = {}
    for target, written in pairs(document.value, "targets"):
        for at, kind, member in repeats(written, ("targets", target), "member"):
            message = f"target `{target}` selects {kind} member `{member}` twice"
            yield document.violation("member-selected-twice", at, message)
        for at, entry in entries(written, ("targets", target)):
            key = "resource" if at[-2] == "topics" else "tool"
            name = entry.get(key)
            if isinstance(name, str) and (first := claimed.setdefault(name, at)) != at:
                message = f"public name `{name}` is claimed twice, first by {dotted(first)}"
                yield document.violation("public-name-claimed-twice", (*at, key), message)
            yield from _inverted_bounds(document, at, entry)


def _inverted_bounds(document: Document, at: Pointer, entry: dict[str, Any]) -> Iterator[Violation]:
    for field, bounds in pairs(entry, "restrict"):
        match bounds:
            case {"min": low, "max": high} if {type(low), type(high)} <= {int, float}:
                if low > high:
                    place = (*at, "restrict", field)
                    message = f"{dotted(place)} has `min` {low} above `max` {high}"
                    yield document.violation("restrict-min-above-max", place, message)


def _target(name: str, written: dict[str, Any]) -> Target:
    at, contract = ("targets", name), written["contract"]
    listed = list(entries(written, at))
    return Target(
        name=name,
        contract=f"{contract['name']}:{contract['tag']}",
        sha256=contract["sha256"].strip().lower() if "sha256" in contract else None,
        topics=tuple(_topic(place, entry) for place, entry in listed if place[-2] == "topics"),
        services=tuple(
            _service(place, entry) for place, entry in listed if place[-2] == "services"
        ),
        actions=tuple(_action(place, entry) for place, entry in listed if place[-2] == "actions"),
        at=at,
    )


def _topic(at: Pointer, written: dict[str, Any]) -> TopicEntry:
    representation = None
    if image := written.get("representation"):
        fields = ImageFields(**image["fields"])
        representation = Representation(image["image"], image.get("quality"), fields)
    return TopicEntry(
        written["member"],
        written["resource"],
        written["description"],
        at,
        max_age_ms=written["freshness"]["max_age_ms"],
        max_hz=float(written["update"]["max_hz"]),
        representation=representation,
        max_result_bytes=written.get("max_result_bytes"),
        on_oversize=written.get("on_oversize"),
    )


def _service(at: Pointer, written: dict[str, Any]) -> ServiceEntry:
    restrict = {field: Bounds(**bounds) for field, bounds in pairs(written, "restrict")}
    return ServiceEntry(
        written["member"],
        written["tool"],
        written["description"],
        at,
        operation=written["operation"],
        deadline_ms=written["deadline_ms"],
        restrict=MappingProxyType(restrict),
        max_result_bytes=written.get("max_result_bytes"),
    )


def _action(at: Pointer, written: dict[str, Any]) -> ActionEntry:
    return ActionEntry(
        written["member"],
        written["tool"],
        written["description"],
        at,
        deadline_ms=written["deadline_ms"],
        safety_sensitive=written.get("safety_sensitive", False),
        confirmation_required=written.get("confirmation_required", False),
    )
