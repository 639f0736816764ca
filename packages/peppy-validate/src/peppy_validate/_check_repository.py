"""Writes a repository's index, or holds the committed one to what the repository contains."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from peppy_schema import Finding, InvalidDocument, Violation

from ._check import Checked
from ._check_paths import check_item
from ._discovery import Item, Key, claimed_twice, describe
from ._home import write_atomically
from ._index import INDEX_NAME, Index, is_inside, pointer, read_index, render_index
from ._places import Folder
from ._resolver import Resolver
from ._unserved import unserved

_REINDEX = "run `peppy repo index`"


class _Contents:
    """What a repository holds, by paths from its root."""

    def __init__(self, root: Path, resolver: Resolver | None) -> None:
        self.root = root
        folder = resolver.folder(root) if resolver else Folder(root)
        self.items = folder.items
        self.resolver = resolver and resolver.checking(folder)
        self.paths: dict[Key, str] = {}
        """The index that it should have."""
        self.refusals: dict[str, Violation] = {}
        """By `Item.path`, why no index can be written."""
        firsts: dict[Key, Item] = {}
        for item in self.items:
            if not (item.kind and item.identity):
                continue
            key, path = (item.kind, item.identity), self.relative(item)
            if os.path.islink(item.path) and not is_inside(Path(item.path), root):
                message = "the file is a link that leaves the repository"
                refusal = Violation("link-leaves-repository", message, item.path, hint="copy it in")
            elif "\\" in path:
                message = "an index cannot list a path that holds `\\`"
                refusal = Violation("file-name", message, item.path, hint="rename it")
            elif (first := firsts.setdefault(key, item)) is not item:
                refusal = claimed_twice(item, first)
            else:
                self.paths[key] = path
                continue
            self.refusals[item.path] = refusal

    def relative(self, item: Item) -> str:
        return item.path.removeprefix(os.path.join(self.root, ""))


def write_index(root: str | os.PathLike[str], resolver: Resolver | None = None) -> list[Checked]:
    """Bring the index up to date, unless a file forbids it. Else as `check_repository`.

    A file whose identity cannot be read is left out, with a warning. Raises `RepositoryError`.
    """
    contents = _Contents(Path(root), resolver)
    results = list(_check_items(contents, lambda item: False))
    # An unreadable file or folder may hold anything, so the index would lose it unnoticed.
    if contents.refusals or any(not c.ok and c.kind is None for c in results):
        return results
    try:
        index = read_index(contents.root)
        current = index.paths == contents.paths and not index.review.violations
    except InvalidDocument:
        current = False
    if not current:  # Else its comments and layout stay.
        write_atomically(contents.root / INDEX_NAME, render_index(contents.paths))
    return [Checked(str(contents.root / INDEX_NAME), None, kind="repository"), *results]


def check_repository(
    root: str | os.PathLike[str], resolver: Resolver | None = None
) -> list[Checked]:
    """Check that the index is current and, given a `resolver`, that every exposure validates."""
    contents = _Contents(Path(root), resolver)
    listed: set[str] = set()
    try:
        index = read_index(contents.root)
    except InvalidDocument as error:
        violations = error.violations
    else:
        listed = set(index.paths.values())
        index.review.add(_differences(index, contents))
        violations = index.review.violations

    def must_be_readable(item: Item) -> bool:
        return item.kind == "mcp_exposure" or contents.relative(item) in listed

    checked = Checked(str(contents.root / INDEX_NAME), None, violations, kind="repository")
    warned = {
        item.path: Checked(item.path, item.identity, (warning,))
        for item, warning in unserved(contents.items)
        if contents.relative(item) in listed
    }
    results = [checked]
    for each in _check_items(contents, must_be_readable):
        also = warned.pop(each.path, None)
        results.append(
            replace(each, violations=each.violations + also.violations) if also else each
        )
    return [*results, *warned.values()]


def _check_items(
    contents: _Contents, must_be_readable: Callable[[Item], bool]
) -> Iterator[Checked]:
    resolver = contents.resolver
    exposures = (i for i in contents.items if i.kind == "mcp_exposure" or i.seems_exposure)
    validated = {item.path: check_item(item, resolver) for item in exposures if resolver}
    blamed = {violation.path for checked in validated.values() for violation in checked.violations}
    for item in contents.items:
        refusal = contents.refusals.get(item.path)
        if item.path in validated:
            checked = validated[item.path]
        elif item.problems:
            problems = item.problems
            if item.kind and not (must_be_readable(item) or item.path in blamed):
                left_out = f"this {item.kind} is left out of the index: "
                problems = tuple(
                    replace(p, message=left_out + p.message, severity="warning") for p in problems
                )
            checked = Checked(item.path, None, problems, kind=item.kind)
        elif refusal:
            checked = Checked(item.path, item.identity, kind=item.kind)
        else:
            continue
        if refusal:
            checked = replace(checked, violations=(refusal, *checked.violations), catalog=None)
        yield checked


def _differences(index: Index, contents: _Contents) -> Iterator[Finding]:
    held = {path: key for key, path in contents.paths.items()}
    # These have a violation of their own, which is the cause of whatever the index gets wrong.
    faulty = {
        contents.relative(i)
        for i in contents.items
        if (i.kind and i.problems) or i.path in contents.refusals
    }
    explained = set()
    for key, path in index.paths.items():
        found = contents.paths.get(key)
        if found == path or path in faulty:
            continue
        at, lists = pointer(key), f"the index lists {key[0]} `{key[1]}` at {path}"
        if found:
            yield Finding("index-moved", at, f"{lists}, but it is in {found}", _REINDEX)
            continue
        explained.add(held.get(path))
        file = contents.root / path
        what = describe(file, key) if is_inside(file, contents.root) else "leaves the repository"
        if os.path.lexists(file):
            yield Finding("index-mismatch", at, f"{lists}, which {what}", _REINDEX)
        else:
            yield Finding("index-missing", at, f"{lists}, which {what}", _REINDEX)
    for key, path in contents.paths.items():
        if key not in index.paths and key not in explained:
            message = f"the index does not list {key[0]} `{key[1]}`, which is in {path}"
            yield Finding("index-unlisted", pointer(key), message, _REINDEX)
