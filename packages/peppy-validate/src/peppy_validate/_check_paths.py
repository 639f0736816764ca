"""Checks the exposures and contracts in files and folders, which need no index."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from peppy_schema import (
    InvalidDocument,
    Violation,
    draft_contract,
    read_document,
    require_kind,
    review_structure,
)

from ._check import Checked, check_document, check_exposure, is_identity
from ._discovery import Item, identify
from ._resolver import Caches, Folder, Resolver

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
    files = {path: identify(path) for path in given if not os.path.isdir(path)}
    contracts = [item for item in files.values() if item and item.kind == "contract"]
    named = [Folder(Path("the given files"), contracts)] if contracts else []
    resolver = resolver.including([*named, *folders])

    results = [checked for folder in folders for checked in _check_folder(folder, resolver)]
    results += [_check_file(path, item, resolver) for path, item in files.items()]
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
    violations = item.problems
    if item.document and item.kind == "contract":
        violations = draft_contract(item.document).violations
    return Checked(item.path, None if item.problems else item.identity, violations, kind=item.kind)


def claimed_twice(item: Item, first: Item) -> Violation:
    assert item.document
    message = f"{item.kind} `{item.identity}` is claimed by both {first.path} and {item.path}"
    hint = "give one of them another " + ("file name" if item.kind == "launcher" else "name or tag")
    return item.document.violation("identity-claimed-twice", ("manifest", "name"), message, hint)


def _check_folder(folder: Folder, resolver: Resolver) -> Iterator[Checked]:
    firsts: dict[object, Item] = {}
    for item in folder.items:
        if item.kind in (*_CHECKED_KINDS, None):
            checked = check_item(item, resolver)
            first = item if item.problems else firsts.setdefault((item.kind, item.identity), item)
            if first is not item:  # A plain folder may hold drafts; a repository may not.
                twice = replace(claimed_twice(item, first), severity="warning")
                checked = replace(checked, violations=(*checked.violations, twice))
            yield checked


def _check_file(path: Path, item: Item | None, resolver: Resolver) -> Checked:
    if is_identity(str(path)):
        return check_exposure(path, resolver)
    if item and item.kind in _CHECKED_KINDS:
        return check_item(item, resolver)
    if item and item.kind and item.document:
        message = f"a {item.kind} is not checked by this command"
        skipped = Violation("not-checked", message, item.path, severity="warning")
        return Checked(item.path, item.identity, (skipped,), kind=None)
    try:
        document = read_document(path)
        kind = require_kind(document, *_CHECKED_KINDS, "repository")
    except InvalidDocument as error:
        return Checked(str(path), None, error.violations, kind=None)
    return Checked(str(path), None, review_structure(document, kind).violations, kind=kind)
