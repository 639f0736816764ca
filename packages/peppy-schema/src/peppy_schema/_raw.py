"""Reads the parts that several kinds of document have, in a review's sound value."""

from collections.abc import Iterator
from typing import Any

from ._positions import Pointer

SECTIONS = ("topics", "services", "actions")


def identity_in(written: dict[str, Any]) -> str:
    """`name:tag`, or nothing if either half is missing."""
    return f"{written['name']}:{written['tag']}" if "name" in written and "tag" in written else ""


def pin_in(written: dict[str, Any]) -> str | None:
    return written["sha256"].strip().lower() if "sha256" in written else None


def entries(parent: dict[str, Any], at: Pointer) -> Iterator[tuple[Pointer, dict[str, Any]]]:
    """Each object under `topics`, `services` and `actions`, in document order."""
    for section, listed in parent.items():
        if section in SECTIONS:
            for index, entry in enumerate(listed):
                yield (*at, section, index), entry


def repeats(parent: dict[str, Any], at: Pointer, key: str) -> Iterator[tuple[Pointer, str, str]]:
    """The pointer, kind and name of each entry whose `key` repeats within its section."""
    seen = set()
    for place, entry in entries(parent, at):
        if key in entry:
            kind, name = str(place[-2]).removesuffix("s"), entry[key]
            if (kind, name) in seen:
                yield (*place, key), kind, name
            seen.add((kind, name))
