"""Reads each repository's index, and the documents that it lists, into the caches."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from peppy_schema import InvalidDocument

from . import _git
from ._cache import Cached, CachedItem, Listing, cache_file, list_repositories, store
from ._discovery import Key, describe, identify
from ._home import RepositoryError, locked, own_folder
from ._index import INDEX_NAME, is_inside, read_index
from ._repositories import Repository, repositories
from ._source import Source


def refresh(
    on_progress: Callable[[Repository | None, str], None] = lambda repository, text: None,
) -> list[Listing]:
    """Bring the caches up to date. What cannot be read keeps its entries, and gets a `problem`."""
    with locked("refresh", partial(on_progress, None, "waiting for another refresh")):
        _sweep()
        listings = [listing for listing in list_repositories() if not listing.excluded]
        for listing in listings:
            if not listing.cached.attempted:  # Else, if we are killed, it blocks those below it.
                store(listing.repository.source, Cached(problem="the refresh did not finish"))
        for listing in listings:
            repository, previous = listing.repository, listing.cached
            try:
                cached = _read(repository.source, previous, partial(on_progress, repository))
            except (RepositoryError, OSError) as error:
                cached = replace(previous, problem=str(error))
            store(repository.source, cached)
        return list_repositories()


def _sweep() -> None:
    """Delete the caches of removed repositories, and what a killed refresh left."""
    shutil.rmtree(own_folder() / "checkouts", ignore_errors=True)
    kept = {cache_file(repository.source) for repository in repositories()}
    for file in set(own_folder().glob("cache/*")) - kept:
        with suppress(OSError):
            file.unlink()


def _read(source: Source, previous: Cached, on_progress: _git.Progress) -> Cached:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    if source.type == "fs":
        return Cached(list(_items(Path(source.location), previous, None)), now)
    on_progress("fetching")
    # A new folder each time: git's own locks and half-written files outlive a killed process.
    parent = own_folder() / "checkouts"
    parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).absolute()
        if previous.commit and _git.is_at(source, previous.commit, folder):
            return Cached(previous.items, now, previous.commit)
        commit = _git.check_out(source, folder, on_progress)
        return Cached(list(_items(folder, previous, commit)), now, commit)


def _items(root: Path, previous: Cached, commit: str | None) -> Iterator[CachedItem]:
    if not root.is_dir():
        raise RepositoryError("the folder does not exist")
    try:
        index = read_index(root)
        index.review.require_none()
    except InvalidDocument as error:
        raise RepositoryError(str(replace(error.violations[0], path=INDEX_NAME))) from None
    before = {item.key: item for item in previous.items}
    for key, path in index.paths.items():
        try:
            yield CachedItem(*key, path, _text(root, key, path), commit)
        except RepositoryError as error:
            yield before.get(key, CachedItem(*key, path, None))._replace(problem=str(error))


def _text(root: Path, key: Key, path: str) -> str:
    file = root / path
    if not is_inside(file, root):
        raise RepositoryError(f"{path} is a link that leaves the repository")
    item = identify(file) if os.path.isfile(file) else None
    if not (item and item.document) or (item.kind, item.identity) != key:
        raise RepositoryError(f"the index lists {path}, which {describe(file, key)}")
    return item.document.content.decode()
