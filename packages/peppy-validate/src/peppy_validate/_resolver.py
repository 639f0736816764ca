"""Finds the document that has a `name:tag`: in plain folders, in the repository caches, or both."""

import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from peppy_schema import (
    Contract,
    ContractDraft,
    Document,
    InvalidDocument,
    draft_contract,
    nearest,
    parse_document,
)

from ._cache import CachedItem, Listing, list_repositories
from ._discovery import Item, discover
from ._home import RepositoryError
from ._repositories import Repository

_NEIGHBOURS = 15  # Compared on each side of a name that is not found: comparing is slow.


class Unresolved(Exception):
    """No single document has the identity that was asked for."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class Folder:
    """The documents under a path, read once and only when asked for."""

    def __init__(self, path: Path, items: list[Item] | None = None) -> None:
        self.path = path
        if items is not None:
            self.items = items

    @cached_property
    def items(self) -> list[Item]:
        return discover(self.path)

    @cached_property
    def claims(self) -> dict[tuple[str | None, str | None], list[Item]]:
        claims = defaultdict(list)
        for item in self.items:
            claims[item.kind, item.identity].append(item)
        return dict(claims)

    def find(self, kind: str, identity: str) -> Document | None:
        claims = self.claims.get((kind, identity), [])
        sound = [item.document for item in claims if item.document and not item.problems]
        if len({document.content for document in sound}) > 1:
            paths = " and ".join(document.path for document in sound[:5])
            raise Unresolved(f"{kind} `{identity}` is claimed by {paths}", "keep one of them")
        if sound:
            return sound[0]
        # A broken file keeps its claim, or a later folder would answer in its place unnoticed.
        for item in claims or self.claims.get((kind, identity.partition(":")[0]), []):
            if item.document:
                return item.document
            raise InvalidDocument(item.problems)
        return None


class _Cache:
    def __init__(self) -> None:
        self._damaged: Listing | None = None

    @cached_property
    def claims(self) -> dict[tuple[str, str], tuple[Repository, CachedItem]]:
        try:
            listings = list_repositories()
        except RepositoryError as error:
            raise Unresolved(f"the repositories cannot be listed: {error}") from None
        claims: dict[tuple[str, str], tuple[Repository, CachedItem]] = {}
        for listing in listings:
            if listing.cached.damaged:  # What it would win is unknown, so none below may answer.
                self._damaged = listing
                break
            for item in listing.items:
                if item.key not in listing.shadowed:
                    claims[item.key] = listing.repository, item
        return claims

    def find(self, kind: str, identity: str) -> Document | None:
        subject = f"{kind} `{identity}`"
        if (kind, identity) not in self.claims:
            if self._damaged:
                where, problem = self._damaged.repository, self._damaged.cached.problem
                message = f"{subject} cannot be looked up in {where}: {problem}"
                raise Unresolved(message, "run `peppy repo refresh`")
            return None
        repository, item = self.claims[kind, identity]
        if item.text is None:
            message = f"{subject} of {repository} cannot be read: {item.problem}"
            raise Unresolved(message, "fix it there, and run `peppy repo refresh`")
        return parse_document(item.text.encode(), repository.source.label(item.path))


class Resolver:
    """Where identities are looked up. It remembers what it read: make a new one to see changes."""

    def __init__(self, folders: Iterable[Folder], cache: _Cache | None) -> None:
        self._folders, self._cache = list(folders), cache
        self._drafts: dict[str, ContractDraft | Unresolved | InvalidDocument] = {}
        self._known: dict[str, list[str]] = {}

    def including(self, folders: Iterable[Folder]) -> "Resolver":
        """One that also searches `folders`: after its own, and before the caches."""
        return Resolver(dict.fromkeys([*self._folders, *folders]), self._cache)

    def folder(self, path: Path) -> Folder:
        """The one that it searches, if `path` is among them: a hub may hold its own contracts."""
        return next((folder for folder in self._folders if folder.path == path), Folder(path))

    def contract(self, identity: str) -> Contract:
        """Raises `Unresolved`, or `InvalidDocument` if the contract does not parse."""
        draft = self.draft(identity)
        if draft.violations:
            raise InvalidDocument(draft.violations)
        return draft.contract

    def draft(self, identity: str) -> ContractDraft:
        """Raises `Unresolved`, or `InvalidDocument` if nothing of the contract can be read."""
        if identity not in self._drafts:
            try:
                self._drafts[identity] = draft_contract(self.find("contract", identity))
            except (Unresolved, InvalidDocument) as error:
                self._drafts[identity] = error
        found = self._drafts[identity]
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        return found

    def find(self, kind: str, identity: str) -> Document:
        """Raises `Unresolved`, or `InvalidDocument` if the file that claims it does not decode."""
        for place in self._places:
            if document := place.find(kind, identity):
                return document
        searched = list(dict.fromkeys(str(folder.path) for folder in self._folders))
        reasons = []
        if searched:
            reasons.append(f"not found in {', '.join(searched[:5])}{', ...' * (len(searched) > 5)}")
        if self._cache:
            reasons.append(f"not in {kind} cache; run `peppy repo refresh`")
        message = f"{kind} `{identity}` {' and '.join(reasons) or 'not found'}"
        raise Unresolved(message, self._hint(kind, identity))

    @property
    def _places(self) -> list[Folder | _Cache]:
        return [*self._folders, *filter(None, [self._cache])]

    def _hint(self, kind: str, identity: str) -> str | None:
        if kind not in self._known:
            claims = (claim for place in self._places for claim in place.claims)
            self._known[kind] = sorted({name for of, name in claims if of == kind and name})
        known = self._known[kind]
        middle = bisect(known, identity)
        # Every identity ends in much the same tag, which would make them all seem near.
        neighbours = known[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]
        by_name = {each.partition(":")[0]: each for each in neighbours}
        if meant := nearest(identity.partition(":")[0], by_name):
            return f"did you mean `{by_name[meant]}`?"
        for folder in self._folders:
            for item in folder.claims.get((kind, None), []) + folder.claims.get((None, None), []):
                return f"it may be in a file that cannot be read: {item.problems[0]}"
        return "or name its folder with `--contracts DIR`" if self._cache else None


class Folders(Resolver):
    """Folders to search, which need no index. The first one that holds an identity wins it."""

    def __init__(self, folders: Iterable[str | os.PathLike[str]]) -> None:
        super().__init__((Folder(Path(folder)) for folder in folders), None)


class Caches(Resolver):
    """The repository caches, as the last refresh left them."""

    def __init__(self) -> None:
        super().__init__((), _Cache())
