"""The two kinds of place in which a `name:tag` is looked up: a folder, and a repository's cache."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from peppy_schema import Document, InvalidDocument, parse_document

from ._cache import CachedItem, Listing
from ._discovery import Item, Key, claimed_twice, discover, words_in
from ._git import Checkout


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
    def claims(self) -> dict[Key, list[Item]]:
        claims = defaultdict(list)
        for item in self.items:
            if item.kind and item.identity:
                claims[item.kind, item.identity].append(item)
        return dict(claims)

    @cached_property
    def _broken(self) -> dict[Key, list[tuple[Item, set[str]]]]:
        """The files with no identity, by kind and by each word that may be their name."""
        broken = defaultdict(list)
        for item in self.items:
            if item.kind and item.problems:
                for word in (words := words_in(item)):
                    broken[item.kind, word].append((item, words))
        return dict(broken)

    def find(self, kind: str, identity: str) -> Document | None:
        if claims := self.claims.get((kind, identity)):
            if rival := next((item for item in claims if differ(item, claims[0])), None):
                raise InvalidDocument([claimed_twice(rival, claims[0])])
            return claims[0].document
        # A broken file keeps its claim, or a later place would answer for it unnoticed.
        name, _, tag = identity.partition(":")
        for item, words in self._broken.get((kind, name), ()):
            if item.document:  # Its identity is what is broken, so its tag proves nothing.
                return item.document
            if tag in words:
                raise InvalidDocument(item.problems)
        return None


def differ(item: Item, other: Item) -> bool:
    return (item.document and item.document.content) != (other.document and other.document.content)


class RepositoryCache:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self.claims: dict[Key, CachedItem] = {item.key: item for item in listing.items}

    def find(self, kind: str, identity: str) -> Document | None:
        subject, repository = f"{kind} `{identity}`", self._listing.repository
        cached = self._listing.cached
        if cached.damaged:  # What it would win is unknown, so none below may answer.
            message = f"{subject} cannot be looked up in {repository}: {cached.problem}"
            raise Unresolved(message, "run `peppy repo refresh`")
        item = self.claims.get((kind, identity))
        if item is None:
            return None
        if item.text is None:
            message = f"{subject} of {repository} cannot be read: {item.problem}"
            raise Unresolved(message, "fix it there, and run `peppy repo refresh`")
        return parse_document(item.text.encode(), repository.source.label(item.path))

    def checkout(self, kind: str, identity: str) -> Checkout | None:
        """Of a document that it holds, if this is a git repository."""
        item, source = self.claims[kind, identity], self._listing.repository.source
        return Checkout(source.location, item.commit, item.path) if item.commit else None
