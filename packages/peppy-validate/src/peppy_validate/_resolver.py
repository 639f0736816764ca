"""Finds the document that has a `name:tag`: in plain folders, in the repository caches, or both."""

import os
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from peppy_schema import (
    Contract,
    ContractDraft,
    Document,
    InvalidDocument,
    Violation,
    draft_contract,
    nearest,
)

from ._cache import list_repositories
from ._git import Checkout
from ._home import RepositoryError
from ._places import Folder, RepositoryCache, Unresolved
from ._source import Source

_NEIGHBOURS = 15  # Compared on each side of a name that is not found: comparing is slow.

Reader = Callable[[Path], Folder | None]
"""Gives the documents to use for a folder, or `None` to leave it as it is."""


class Resolver:
    """Where identities are looked up. It remembers what it read: make a new one to see changes."""

    def __init__(
        self, folders: Iterable[Folder], caches: bool, live: Reader = lambda _: None
    ) -> None:
        self._folders, self._caches, self._live = list(folders), caches, live
        self._drafts: dict[Document, ContractDraft] = {}
        self._resolved: dict[str, ContractDraft | Unresolved | InvalidDocument] = {}
        self._known: dict[str, list[str]] = {}
        self._checkouts: dict[Document, Checkout] = {}

    def including(self, folders: Iterable[Folder]) -> "Resolver":
        """One that also searches `folders`: after its own, and before the caches."""
        return Resolver(dict.fromkeys([*self._folders, *folders]), self._caches)

    def checking(self, folder: Folder) -> "Resolver":
        """One that, if `folder` is a listed repository, reads it in place of its older cache."""

        def live(path: Path) -> Folder | None:
            return (
                folder if Source("fs", str(path)).is_same(Source("fs", str(folder.path))) else None
            )

        return Resolver(self._folders, True, live) if self._caches else self

    def reading(self, read: Reader, rather: "Folders | None" = None) -> "Resolver":
        """One that takes its folders, and the repositories on this machine, from `read`.

        It searches `rather` before each folder that `read` leaves as it is, and before the caches.
        """
        others = rather._folders if rather else []
        folders: list[Folder] = []
        for folder in self._folders:
            folders += [given] if (given := read(folder.path)) else [*others, folder]
        return Resolver(dict.fromkeys([*folders, *others]), self._caches, read)

    def folder(self, path: Path) -> Folder:
        """The one that it searches, if `path` is among them: a hub may hold its own contracts."""
        return next((folder for folder in self._folders if folder.path == path), Folder(path))

    def contract(self, identity: str) -> Contract:
        """Raises `Unresolved`, or `InvalidDocument` if the contract does not parse."""
        return self.draft(identity).finished()

    def draft(self, identity: str) -> ContractDraft:
        """Raises `Unresolved`, or `InvalidDocument` if nothing of the contract can be read."""
        if identity not in self._resolved:
            try:
                self._resolved[identity] = self.draft_of(self.find("contract", identity))
            except (Unresolved, InvalidDocument) as error:
                self._resolved[identity] = error
        found = self._resolved[identity]
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        return found

    def draft_of(self, document: Document) -> ContractDraft:
        """Made once, although a contract is both checked itself and named by exposures."""
        if document not in self._drafts:
            self._drafts[document] = draft_contract(document)
        return self._drafts[document]

    def find(self, kind: str, identity: str) -> Document:
        """Raises `Unresolved`, or `InvalidDocument` if the file that claims it is unusable."""
        for place in self._places():
            if document := place.find(kind, identity):
                if isinstance(place, RepositoryCache) and (found := place.checkout(kind, identity)):
                    self._checkouts[document] = found
                return document
        searched = [str(folder.path) for folder in self._folders]
        reasons = []
        if searched:
            reasons.append(f"not found in {', '.join(searched[:5])}{', ...' * (len(searched) > 5)}")
        if self._caches:
            reasons.append(f"not in {kind} cache; run `peppy repo refresh`")
        message = f"{kind} `{identity}` {' and '.join(reasons) or 'not found'}"
        raise Unresolved(message, self._hint(kind, identity))

    def checkout(self, document: Document) -> Checkout | None:
        """Where a document that it found is in git. `None` for one from the filesystem."""
        return self._checkouts.get(document)

    def _places(self) -> Iterator[Folder | RepositoryCache]:
        yield from self._folders
        if self._caches:
            yield from self._repositories

    @cached_property
    def _repositories(self) -> list[Folder | RepositoryCache]:
        try:
            listings = [listing for listing in list_repositories() if not listing.excluded]
        except RepositoryError as error:
            raise Unresolved(f"the repositories cannot be listed: {error}") from None
        places: list[Folder | RepositoryCache] = []
        for listing in listings:
            source = listing.repository.source
            if source.type == "fs" and (live := self._live(Path(source.location))):
                skipped = tuple(f"{live.path / part}/" for part in listing.excluded_folders)
                items = [item for item in live.items if not item.path.startswith(skipped)]
                places.append(Folder(live.path, items))
            elif listing.cached.attempted:
                places.append(RepositoryCache(listing))
            else:  # It was added since the last refresh, and may shadow any below it.
                break
        return places

    def _hint(self, kind: str, identity: str) -> str | None:
        if kind not in self._known:
            claims = (claim for place in self._places() for claim in place.claims)
            self._known[kind] = sorted({name for of, name in claims if of == kind})
        known = self._known[kind]
        middle = bisect(known, identity)
        neighbours = known[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]
        # Every identity ends in much the same tag, which would make them all seem near.
        by_name = {each.partition(":")[0]: each for each in neighbours}
        if meant := nearest(identity.partition(":")[0], by_name):
            return f"did you mean `{by_name[meant]}`?"
        if broken := self._unreadable.get(kind) or self._unreadable.get(None):
            return f"it may be in a file that cannot be read: {broken}"
        if not self._caches:
            return None
        if kind in ("launcher", "node"):
            return "if its repository is not listed yet, run `peppy repo add` first"
        return "or name its folder with `--contracts DIR`"

    @cached_property
    def _unreadable(self) -> dict[str | None, Violation]:
        items = (item for folder in self._folders for item in folder.items if item.problems)
        return {item.kind: item.problems[0] for item in items}


class Folders(Resolver):
    """Folders to search, which need no index. The first one that holds an identity wins it."""

    def __init__(self, folders: Iterable[str | os.PathLike[str]]) -> None:
        super().__init__((Folder(Path(folder)) for folder in folders), caches=False)


class Caches(Resolver):
    """The repository caches, as the last refresh left them."""

    def __init__(self) -> None:
        super().__init__((), caches=True)
