"""A mistake in a document, and the helpers that word one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice

_MAX_VIOLATIONS = 1000
_MAX_COMPARED = 100  # Words, and characters of each: comparing is slow.


@dataclass(frozen=True, slots=True)
class Violation:
    """One mistake. `rule` is a stable id; lines and columns count from 1."""

    rule: str
    message: str
    path: str
    line: int = 1
    column: int = 1
    hint: str | None = None

    def __str__(self) -> str:
        hint = f"; {self.hint}" if self.hint else ""
        return printable(f"{self.path}:{self.line}:{self.column}: {self.message}{hint}")


class InvalidDocument(Exception):
    """A document could not be turned into a model."""

    def __init__(self, violations: Iterable[Violation]) -> None:
        self.violations = tuple(sorted(violations, key=lambda v: (v.line, v.column)))
        super().__init__("\n".join(map(str, self.violations)))


def collect(violations: Iterable[Violation]) -> tuple[Violation, ...]:
    """Each violation once. Stops at a thousand, so that a huge wrong file is refused quickly."""
    found: dict[Violation, None] = {}
    for violation in violations:
        if len(found) == _MAX_VIOLATIONS and violation not in found:
            message = f"the check stopped here, after {_MAX_VIOLATIONS} violations"
            return (
                *found,
                replace(violation, rule="too-many-violations", message=message, hint=None),
            )
        found[violation] = None
    return tuple(found)


def did_you_mean(written: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest known word, if one is near."""
    words = [word for word in islice(known, _MAX_COMPARED) if len(word) <= _MAX_COMPARED]
    near = get_close_matches(written[: 2 * _MAX_COMPARED], words, n=1, cutoff=0.7)
    return f"did you mean `{near[0]}`?" if near else None


def printable(text: str) -> str:
    """Escape what could steer a terminal, forge a log line or hide from a reader."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
