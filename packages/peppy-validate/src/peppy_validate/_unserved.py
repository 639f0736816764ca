"""Finds the exposures of a repository that none of its launchers serves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from peppy_schema import Violation

from ._discovery import Item


def unserved(items: Sequence[Item]) -> Iterator[tuple[Item, Violation]]:
    """Nothing if the repository has no launcher, or one that cannot be read."""
    launchers = [item for item in items if item.kind in ("launcher", "launcher_fragment")]
    if any(item.problems for item in launchers) or not any(item.identity for item in launchers):
        return
    served = {name for item in launchers if item.document for name in _listed(item.document.value)}
    for item in items:
        if (
            item.kind == "mcp_exposure"
            and item.document
            and item.identity
            and item.identity not in served
        ):
            message = f"no launcher of this repository serves exposure `{item.identity}`"
            hint = "list it under `source: { exposures: [...] }`"
            found = item.document.violation("exposure-unserved", ("manifest",), message, hint)
            yield item, replace(found, severity="warning")


def _listed(value: Any) -> Iterator[str]:
    """At any depth, because components hold deployments too."""
    match value:
        case {"source": {"exposures": list(identities)}}:
            yield from ("".join(str(identity).split()) for identity in identities)
        case dict():
            yield from _listed(list(value.values()))
        case list():
            yield from (identity for inner in value for identity in _listed(inner))
