"""Violations as text for a person."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from peppy_schema import Violation, printable

from ._check import Checked

_NOUNS = {
    "repository": "index",
    "launcher": "launcher",
    "node": "node",
    "mcp_exposure": "exposure",
    "contract": "contract",
}


def each_once(results: Iterable[Checked]) -> Iterator[tuple[Checked, list[Violation]]]:
    """Each result with the violations that fall to it.

    Those of a broken contract are among the violations of every exposure that names it. They fall
    to the contract's own result if there is one, and else to the first such exposure.
    """
    results = [checked for checked in results if checked.violations]
    owners: dict[object, Checked] = {}
    absolute = cache(os.path.abspath)

    def key(v: Violation) -> object:
        return absolute(v.path), v.line, v.column, v.rule, v.message, v.severity

    for own in (True, False):
        for checked in results:
            for violation in checked.violations:
                if (violation.path == checked.path) == own:
                    owners.setdefault(key(violation), checked)
    for checked in results:
        yield checked, [v for v in checked.violations if owners[key(v)] is checked]


def text_report(results: Iterable[Checked]) -> str:
    """Every violation, grouped by file. Empty when there are none."""
    groups: dict[str | None, list[list[str]]] = defaultdict(list)
    for checked, violations in each_once(results):
        noun = None if checked.ok else _NOUNS.get(checked.kind or "", "file")
        groups[noun].append(list(entry_lines(checked, violations)))
    lines = []
    for noun in (*_NOUNS.values(), "file", None):
        if entries := groups.get(noun):
            lines.append(_heading(noun, len(entries)))
            lines += (line for entry in entries for line in entry)
    return "\n".join(map(printable, lines))


def _heading(noun: str | None, count: int) -> str:
    if noun is None:
        return "1 file has warnings:" if count == 1 else f"{count} files have warnings:"
    plural = "indexes" if noun == "index" else f"{noun}s"
    return f"1 {noun} does not validate:" if count == 1 else f"{count} {plural} do not validate:"


def entry_lines(
    checked: Checked, violations: Sequence[Violation], warning: str = "warning: "
) -> Iterator[str]:
    if checked.identity and checked.kind:
        yield f"  - {checked.kind} `{checked.identity}` ({checked.path}):"
    else:
        yield f"  - {checked.path}:"
    for v in violations:
        label = "" if v.path == checked.path else "in its contract: "
        yield f"    - {warning if v.severity == 'warning' else label}{v.message}"
        yield f"      at {v.path}:{v.line}:{v.column} [{v.rule}]{f'; {v.hint}' if v.hint else ''}"
    told = set(map(id, violations))
    for path in dict.fromkeys(v.path for v in checked.violations if id(v) not in told):
        yield f"    - see the violations of {path}"
