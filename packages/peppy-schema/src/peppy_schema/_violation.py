"""A mistake in a document, and the helpers that word one."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import Literal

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
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        hint = f"; {self.hint}" if self.hint else ""
        return printable(f"{self.path}:{self.line}:{self.column}: {self.message}{hint}")


class InvalidDocument(Exception):
    """A document could not be turned into a model."""

    def __init__(self, violations: Iterable[Violation]) -> None:
        self.violations = tuple(sorted(violations, key=lambda v: (v.line, v.column)))
        super().__init__("\n".join(map(str, self.violations)))


def nearest(written: str, known: Iterable[str], cutoff: float = 0.65) -> str | None:
    """The known word that `written` may be a misspelling of. By default one letter in three."""
    words = {w.lower(): w for w in islice(known, _MAX_COMPARED) if len(w) <= _MAX_COMPARED}
    near = get_close_matches(written[: 2 * _MAX_COMPARED].lower(), words, n=1, cutoff=cutoff)
    return words[near[0]] if near else None


def did_you_mean(written: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest known word, if one is near."""
    near = nearest(written, known)
    return f"did you mean `{near}`?" if near else None


def printable(text: str) -> str:
    """Escape what could steer a terminal, forge a log line or hide from a reader."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
