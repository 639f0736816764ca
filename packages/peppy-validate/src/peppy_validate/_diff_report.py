"""A diff as text for a person: what needs a decision comes first."""

from collections.abc import Iterable
from dataclasses import replace

from peppy_schema import Violation, printable

from ._check import Checked
from ._report import entry_lines, text_report

# By the first word of a rule's id: what one change does, and what several do.
_EFFECTS = {
    "widens": ("widens access", "widen access"),
    "breaks": ("breaks clients", "break clients"),
    "unknown": ("cannot be judged", "cannot be judged"),
    "harmless": ("is harmless", "are harmless"),
}


def effect_of(violation: Violation) -> str | None:
    """`widens`, `breaks`, `unknown` or `harmless`. `None` if it is a mistake and not a change."""
    effect, _, rest = violation.rule.partition("-")
    return effect if effect in _EFFECTS and (effect != "unknown" or rest == "change") else None


def diff_report(results: Iterable[Checked]) -> str:
    """The files that do not validate, then the changes by effect. Empty when there are neither."""
    results = list(results)

    def only(effect: str | None) -> list[Checked]:
        picked = ((c, tuple(v for v in c.violations if effect_of(v) == effect)) for c in results)
        return [replace(checked, violations=found) for checked, found in picked if found]

    lines = text_report(only(None)).splitlines()
    for effect, (one, many) in _EFFECTS.items():
        changed = only(effect)
        if count := sum(len(checked.violations) for checked in changed):
            lines.append(f"1 change {one}:" if count == 1 else f"{count} changes {many}:")
        for checked in changed:
            lines += map(printable, entry_lines(checked, checked.violations, warning=""))
    return "\n".join(lines)
