"""Walks parts of a document that may be broken, so that one mistake does not hide another."""

from collections.abc import Iterable, Iterator
from typing import Any

from ._positions import Pointer

SECTIONS = ("topics", "services", "actions")


def pairs(parent: Any, key: str) -> Iterable[tuple[str, Any]]:
    """The items of `parent[key]`, if that is an object."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value.items() if isinstance(value, dict) else ()


def entries(parent: Any, at: Pointer) -> Iterator[tuple[Pointer, dict[str, Any]]]:
    """Each object under `topics`, `services` and `actions`, in document order."""
    for section, listed in parent.items() if isinstance(parent, dict) else ():
        if section in SECTIONS and isinstance(listed, list):
            for index, entry in enumerate(listed):
                if isinstance(entry, dict):
                    yield (*at, section, index), entry


def repeats(parent: Any, at: Pointer, key: str) -> Iterator[tuple[Pointer, str, str]]:
    """The pointer, kind and name of each entry whose `key` repeats within its section."""
    seen = set()
    for place, entry in entries(parent, at):
        kind, name = str(place[-2]).removesuffix("s"), entry.get(key)
        if isinstance(name, str):
            if (kind, name) in seen:
                yield (*place, key), kind, name
            seen.add((kind, name))
