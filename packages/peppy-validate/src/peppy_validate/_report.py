"""Violations as text for a person."""

from collections.abc import Iterable

from peppy_schema import printable

from ._check import Checked


def text_report(results: Iterable[Checked]) -> str:
    """Every violation, grouped by exposure. Empty when all of them validate."""
    failed = [checked for checked in results if checked.violations]
    if not failed:
        return ""
    count = "1 exposure does" if len(failed) == 1 else f"{len(failed)} exposures do"
    lines = [f"{count} not validate:"]
    for checked in failed:
        if checked.identity:
            lines.append(f"  - mcp_exposure `{checked.identity}` ({checked.path}):")
        else:
            lines.append(f"  - {checked.path}:")
        for v in checked.violations:
            hint = f"; {v.hint}" if v.hint else ""
            lines.append(f"    - {v.message}")
            lines.append(f"      at {v.path}:{v.line}:{v.column} [{v.rule}]{hint}")
    return "\n".join(map(printable, lines))
