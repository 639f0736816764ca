"""Collects the mistakes of one document, so that each is told once and hides as little as it can.

A mistake *spoils* the values that cannot be trusted because of it. A later finding that rests on a
spoiled value would only be that mistake again, and is dropped. All else is still checked.
"""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from ._document import Document
from ._positions import Pointer
from ._violation import InvalidDocument, Violation

# So that a huge wrong file is refused quickly.
_MAX_VIOLATIONS = 1000


class Finding(NamedTuple):
    """A violation that is not yet placed in its file."""

    rule: str
    at: Pointer
    message: str
    hint: str | None = None
    key: bool = False
    """The key is at fault, and not its value."""
    spoils: tuple[Pointer, ...] = ()
    rests_on: Pointer | None = None
    """The value that it is judged by, if that is not the one at `at`."""
    severity: Literal["error", "warning"] = "error"


class Review:
    """What is wrong with a document so far."""

    def __init__(self, document: Document, only: Container[Pointer] | None = None) -> None:
        """Starts with the flaws that reading found, or with those at the places in `only`."""
        self.document = document
        self._found: dict[Violation, Pointer] = {}
        self._spoiled: set[Pointer] = set()
        self._holed: set[Pointer] = set()  # Each value that has a spoiled part.
        for at, flaw in document.flaws():
            if only is not None and at not in only:
                continue
            if not self._record(flaw, at, [at] if flaw.rule == "not-finite" else []):
                break

    @property
    def violations(self) -> tuple[Violation, ...]:
        """In the order of the file."""
        return tuple(sorted(self._found, key=lambda v: (v.line, v.column)))

    @property
    def places(self) -> Iterable[Pointer]:
        return self._found.values()

    @property
    def is_over(self) -> bool:
        """Whether every further finding would be dropped."""
        return () in self._spoiled

    def add(self, findings: Iterable[Finding]) -> None:
        for rule, at, message, hint, key, spoils, rests_on, severity in findings:
            if not self.is_spoiled(rests_on or at):
                violation = self.document.violation(rule, at, message, hint, key=key)
                self._record(replace(violation, severity=severity), at, spoils)
            if self.is_over:
                return

    def withdraw(self, is_void: Callable[[str, Pointer], bool]) -> None:
        """Take back each violation, given by rule and place, that a later one explains."""
        self._found = {v: at for v, at in self._found.items() if not is_void(v.rule, at)}

    def is_spoiled(self, at: Pointer) -> bool:
        return any(at[:depth] in self._spoiled for depth in range(len(at) + 1))

    def is_whole(self, at: Pointer) -> bool:
        """Whether neither the value nor any part of it is spoiled."""
        return not (at in self._holed or self.is_spoiled(at))

    def sound_value(self) -> Any:
        """The document's value without its spoiled parts. In a list, `{}` keeps the place."""
        if not self._spoiled:
            return self.document.value
        if self.is_over:
            return {}
        value = deepcopy(self.document.value)
        for *steps, last in self._spoiled:
            # It may be absent, or lie in a part that is gone already.
            with suppress(LookupError, TypeError):
                parent = value
                for step in steps:
                    parent = parent[step]
                if isinstance(parent, list):
                    parent[last] = {}  # type: ignore[index]
                else:
                    del parent[last]
        return value

    def require_none(self) -> None:
        """Raises `InvalidDocument` if anything was found."""
        if self._found:
            raise InvalidDocument(self._found)

    def _record(self, violation: Violation, at: Pointer, spoils: Iterable[Pointer]) -> bool:
        """False once the limit is reached, which spoils the whole document."""
        if len(self._found) >= _MAX_VIOLATIONS and violation not in self._found:
            message = f"the check stopped here, after {_MAX_VIOLATIONS} violations"
            violation = replace(
                violation, rule="too-many-violations", message=message, hint=None, severity="error"
            )
            spoils = [()]
        self._found[violation] = at
        for place in spoils:
            self._spoiled.add(place)
            self._holed.update(place[:depth] for depth in range(len(place)))
        return not self.is_over
