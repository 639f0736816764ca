"""A difference between two catalogs, and the reading of both that lets none slip through."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from peppy_schema import Pointer, shown

Effect = Literal["widens", "breaks", "unknown", "harmless"]

NUMBER = (int, float)

_CONTEXT = 40  # Characters shown on each side of what differs in a text.


class Change(NamedTuple):
    rule: str
    """A stable id that starts with the effect."""
    at: Pointer
    """In the new catalog, where it may name a key that is gone."""
    message: str
    hint: str | None = None

    @property
    def effect(self) -> Effect:
        return self.rule.partition("-")[0]  # type: ignore[return-value]


class Pair:
    """One object as it was and as it is.

    A rule takes the keys that it understands. Whatever differs in the rest is an unknown change,
    so a key that is new to us, or a value of another type than expected, never passes unseen.
    """

    def __init__(
        self, old: Mapping[str, Any], new: Mapping[str, Any], at: Pointer, subject: str
    ) -> None:
        self.old, self.new, self.at, self.subject = old, new, at, subject
        self._taken: set[str] = set()
        self._inner: list[Pair] = []

    def take(self, key: str, *types: type, default: Any = None) -> tuple[Any, Any]:
        """Both values, if each is absent or of one of `types`. Else the default, twice."""
        values = self.old.get(key, default), self.new.get(key, default)
        if not all(value is default or type(value) in types for value in values):
            return default, default
        self._taken.add(key)
        return values

    def inner(self, key: str) -> "Pair":
        """The objects under `key`. An absent one is empty."""
        self._inner.append(Pair(*self.take(key, dict, default={}), (*self.at, key), self.subject))
        return self._inner[-1]

    def settle(self, *keys: str) -> None:
        """These keys need no more words."""
        self._taken.update(keys)

    def says(self, key: str, words: str) -> tuple[Pointer, str]:
        """The place and the message of a change."""
        return (*self.at, key), f"{self.subject} {words}"

    def moved(self, key: str, old: Any, new: Any) -> tuple[Pointer, str]:
        if old is None:
            return self.says(key, f"now has `{key}` {shown(new)}")
        if new is None:
            return self.says(key, f"no longer has `{key}` {shown(old)}")
        return self.says(key, f"changes `{key}` from {shown(old)} to {shown(new)}")

    def reworded(self, key: str) -> Iterator[Change]:
        """Prose binds nothing, but a model acts on it, so the reviewer gets to read it."""
        old, new = self.take(key, str, default="")
        if old != new:
            start = max(_shared(old, new) - _CONTEXT, 0)
            end = max(_shared(old[start:][::-1], new[start:][::-1]) - _CONTEXT, 0)
            was, now = (
                f'"{"..." * bool(start)}{text[start : len(text) - end]}{"..." * bool(end)}"'
                for text in (old, new)
            )
            yield Change("harmless-text", *self.says(key, f"changes `{key}` from {was} to {now}"))

    def unread(self) -> Iterator[Change]:
        for key in {**self.old, **self.new}:
            # As text, since Python counts `true` and 1 as equal.
            if key not in self._taken and _text(self.old, key) != _text(self.new, key):
                place = self.moved(key, self.old.get(key), self.new.get(key))
                yield Change("unknown-change", *place, "what that does is not known here")
        for inner in self._inner:
            yield from inner.unread()


def _shared(one: str, other: str) -> int:
    """How many characters both start with."""
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _text(parent: Mapping[str, Any], key: str) -> str | None:
    return json.dumps(parent[key], sort_keys=True) if key in parent else None
