"""Walks the lists of members that contracts and targets both have, in a review's sound value."""

from collections.abc import Iterator
from typing import Any

from ._positions import Pointer

SECTIONS = ("topics", "services", "actions")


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
