"""What the last refresh read from each repository: one file each, replaced whole.

Priorities and exclusions are not stored. They apply when the cache is read, so a change to them
needs no refresh.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ._discovery import Key
from ._home import own_folder, write_atomically
from ._repositories import Repository, exclusions, repositories
from ._source import Source

_STATE = ("refreshed", "commit", "problem", "damaged")


class CachedItem(NamedTuple):
    kind: str
    identity: str
    path: str
    """From the root of the repository."""
    text: str | None
    """The document's exact bytes, as UTF-8. `None` if they could never be read."""
    commit: str | None = None
    problem: str | None = None
    """Why the last refresh could not read it."""

    @property
    def key(self) -> Key:
        return self.kind, self.identity


@dataclass(frozen=True, slots=True)
class Cached:
    items: list[CachedItem] = field(default_factory=list)
    refreshed: str | None = None
    """When the repository was last read."""
    commit: str | None = None
    problem: str | None = None
    """Why the last refresh could not read it."""
    damaged: bool = False
    """Whether earlier items were lost, so that what it holds is unknown."""

    @property
    def attempted(self) -> bool:
        return bool(self.refreshed or self.problem)


@dataclass(frozen=True, slots=True)
class Listing:
    """A repository and what it contributes."""

    repository: Repository
    excluded: bool
    excluded_folders: tuple[str, ...]
    cached: Cached
    items: list[CachedItem]
    """Those that are not excluded."""
    shadowed: dict[Key, Repository]
    """The repository that wins, for each kind and identity that this one loses."""


def list_repositories() -> list[Listing]:
    """In order of priority."""
    listings = []
    excluded = exclusions()
    winners: dict[Key, Repository] = {}
    for repository in repositories():
        source = repository.source
        if any(exclusion.covers(source) for exclusion in excluded):
            listings.append(Listing(repository, True, (), Cached(), [], {}))
            continue
        cached = load(source)
        parts = tuple(filter(None, map(source.path_to, excluded)))
        skipped = tuple(f"{part}/" for part in parts)
        items = [item for item in cached.items if not item.path.startswith(skipped)]
        claims = ((item.key, winners.setdefault(item.key, repository)) for item in items)
        shadowed = {key: winner for key, winner in claims if winner is not repository}
        listings.append(Listing(repository, False, parts, cached, items, shadowed))
    return listings


def cache_file(source: Source) -> Path:
    name = hashlib.sha256(json.dumps(source.to_json()).encode()).hexdigest()[:32]
    return own_folder() / "cache" / f"{name}.json"


def load(source: Source) -> Cached:
    try:
        stored = json.loads(cache_file(source).read_bytes())
        items = [CachedItem(**item) for item in stored["items"]]
        return Cached(items, *(stored[key] for key in _STATE))
    except FileNotFoundError:
        return Cached()
    except OSError as error:
        return Cached(problem=f"its cache cannot be read: {error.strerror}", damaged=True)
    except (ValueError, LookupError, TypeError):
        return Cached(problem="its cache is damaged", damaged=True)


def store(source: Source, cached: Cached) -> None:
    stored = {
        "format": 1,
        "source": str(source),
        **{key: getattr(cached, key) for key in _STATE},
        "items": [item._asdict() for item in cached.items],
    }
    write_atomically(cache_file(source), json.dumps(stored).encode())
