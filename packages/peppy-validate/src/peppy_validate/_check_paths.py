"""Checks the exposures and contracts in files and folders, which need no index."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from peppy_schema import (
    InvalidDocument,
    Violation,
    require_kind,
    review_structure,
)

from ._check import Checked, check_document, check_exposure, is_identity
from ._discovery import Item, claimed_twice, identify
from ._places import Folder, differ
from ._resolver import Caches, Resolver

_CHECKED_KINDS = ("mcp_exposure", "contract")


def check_paths(
    paths: Iterable[str | os.PathLike[str]], resolver: Resolver | None = None
) -> list[Checked]:
    """Check each file, and each exposure and contract under each folder.

    Contracts are looked up in the folders of `resolver`, then in `paths`, and last in the caches
    if `resolver` is `Caches()`, which is the default.
    """
    given = list(dict.fromkeys(map(Path, paths)))
    resolver = resolver or Caches()
    folders = [resolver.folder(path) for path in given if os.path.isdir(path)]
    files = [identify(path) for path in given if not os.path.isdir(path)]
    contracts = [item for item in files if item.kind == "contract"]
    named = [Folder(Path("the given files"), contracts)] if contracts else []
    resolver = resolver.including([*named, *folders])

    results = [checked for folder in folders for checked in _check_folder(folder, resolver)]
    results += [_check_file(item, resolver) for item in files]
    if given and all(checked.ok and checked.kind is None for checked in results):
        message = "found no exposure or contract to check"
        nothing = Violation("nothing-to-check", message, str(given[0]))
        results.append(Checked(nothing.path, None, (nothing,), kind=None))
    # Paths may overlap. A folder's own problems share its path, and are told apart by their words.
    once = {(os.path.abspath(c.path), c.kind or c.violations): c for c in reversed(results)}
    return list(reversed(once.values()))


def check_item(item: Item, resolver: Resolver) -> Checked:
    """An exposure or a contract is checked whole. Of any other, only its problems are told."""
    if item.document and item.kind == "mcp_exposure":
        return check_document(item.document, resolver)[0]
    if item.seems_exposure:  # It would be merged, and never be served.
        errors = tuple(replace(problem, severity="error") for problem in item.problems)
        return Checked(item.path, None, errors)
    violations = item.problems
    if item.document and item.kind == "contract":
        violations = resolver.draft_of(item.document).violations
    return Checked(item.path, item.identity, violations, kind=item.kind)


def _check_folder(folder: Folder, resolver: Resolver) -> Iterator[Checked]:
    for item in folder.items:
        if item.kind in (*_CHECKED_KINDS, None):
            checked = check_item(item, resolver)
            first = folder.claims.get((item.kind or "", item.identity or ""), [item])[0]
            if first is not item:
                twice = claimed_twice(item, first)
                # A plain folder may hold drafts of an exposure, but a contract must be certain.
                if not (item.kind == "contract" and differ(item, first)):
                    twice = replace(twice, severity="warning")
                checked = replace(checked, violations=(*checked.violations, twice))
            yield checked


def _check_file(item: Item, resolver: Resolver) -> Checked:
    if is_identity(item.path):
        return check_exposure(item.path, resolver)
    if item.kind in _CHECKED_KINDS or not item.document:
        return check_item(item, resolver)
    if item.kind not in (None, "repository"):
        message = f"a {item.kind} is not checked by this command"
        skipped = Violation("not-checked", message, item.path, severity="warning")
        return Checked(item.path, item.identity, (skipped,), kind=None)
    try:
        kind = require_kind(item.document, *_CHECKED_KINDS, "repository")
    except InvalidDocument as error:
        return Checked(item.path, None, error.violations, kind=None)
    return Checked(item.path, None, review_structure(item.document, kind).violations, kind=kind)
