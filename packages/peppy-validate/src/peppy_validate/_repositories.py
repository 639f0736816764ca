"""The lists of repositories in `conf/`, which an installed Peppy reads too."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from peppy_schema import (
    InvalidDocument,
    ListText,
    parse_document,
    peppy_home,
    read_document,
    review_structure,
)

from ._home import RepositoryError, locked, write_atomically
from ._source import Source, redacted

_FIRST_ID = 1000
_HUBS = ("nodes-hub", "launchers-hub", "openarm-nodes", "contracts-hub", "mcp-hub")
_DEFAULTS = [Source("git", f"https://github.com/Peppy-bot/{hub}.git", "main") for hub in _HUBS]


@dataclass(frozen=True, slots=True)
class Repository:
    """The one with the lowest `id` wins an identity."""

    id: int
    source: Source

    def __str__(self) -> str:
        return f"repository {self.id} ({self.source})"


class _List:
    """One file of `conf/`. Until it exists, it holds `initial`."""

    def __init__(self, name: str, initial: list[Source]) -> None:
        self.path = peppy_home() / "conf" / name
        self.exists = os.path.lexists(self.path)
        try:
            document = read_document(self.path) if self.exists else parse_document(b"[\n]\n")
            review_structure(document, "repositories").require_none()
        except InvalidDocument as error:
            raise RepositoryError(redacted(str(error))) from None
        self._text = ListText(document)
        self.repositories: list[Repository] = []
        self._highest = max((e["id"] for e in document.value if "id" in e), default=_FIRST_ID - 1)
        for index, entry in enumerate(document.value):
            if "id" not in entry:
                # Written out with the next change, or that change would reorder the priorities.
                entry["id"] = self._highest = self._highest + 1
                self._text.items[index] = f"{{ id: {entry['id']},{self._text.items[index][1:]}"
            if any(earlier.id == entry["id"] for earlier in self.repositories):
                message = f"id {entry['id']} is given to two repositories"
                raise RepositoryError(
                    str(document.violation("invalid-value", (index, "id"), message))
                )
            self.repositories.append(Repository(entry["id"], Source.from_json(entry)))
        for source in [] if self.exists else initial:
            self.add(source)

    def find(self, source: Source) -> Repository | None:
        return next((r for r in self.repositories if r.source.is_same(source)), None)

    def add(self, source: Source, top: bool = False) -> Repository:
        if top and self.repositories:
            number = min(repository.id for repository in self.repositories) - 1
            if number < 0:
                raise RepositoryError(f"no id is below 0; raise the lowest one in {self.path}")
        else:
            number = self._highest = self._highest + 1
        written = {"id": number, **source.to_json()}
        pairs = (f"{key}: {json.dumps(v, ensure_ascii=False)}" for key, v in written.items())
        item = f"{{ {', '.join(pairs)} }}"
        try:
            listed = parse_document(f"[{item}]".encode())
            review_structure(listed, "repositories").require_none()
        except UnicodeError:
            raise RepositoryError(f"cannot add {source}: its name is not UTF-8") from None
        except InvalidDocument as error:
            reason = redacted(error.violations[0].message).replace("[0].", "", 1)
            raise RepositoryError(f"cannot add {source}: {reason}") from None
        self._text.items.append(item)
        self.repositories.append(Repository(number, source))
        return self.repositories[-1]

    def remove(self, repository: Repository) -> None:
        self._text.items[self.repositories.index(repository)] = ""

    def save(self) -> None:
        # People link their configuration from elsewhere, and a URL may hold a token.
        write_atomically(Path(os.path.realpath(self.path)), self._text.render(), 0o600)


def _listed(initial: list[Source] = _DEFAULTS) -> _List:
    return _List("repositories.json5", initial)


def _excluded() -> _List:
    return _List("excluded_repositories.json5", [])


def _require_folder_or_url(source: Source) -> None:
    if os.path.isabs(source.location) and not os.path.isdir(source.location):
        raise RepositoryError(f"{source.location} is neither a folder nor a git URL")


def repositories() -> list[Repository]:
    """In order of priority, the excluded ones too."""
    return sorted(_listed().repositories, key=lambda repository: repository.id)


def exclusions() -> list[Source]:
    return [repository.source for repository in _excluded().repositories]


def init_repositories(defaults: bool = True) -> tuple[Path, list[Repository]]:
    """Create the list, with the public hubs that it lacks. Gives its path and what was added."""
    with locked("conf"):
        listed = _listed([])
        wanted = _DEFAULTS if defaults else []
        # A hub that someone has set to another ref is not missing.
        present = [Source(r.source.type, r.source.location) for r in listed.repositories]
        added = [listed.add(s) for s in wanted if not any(p.covers(s) for p in present)]
        if added or not listed.exists:
            listed.save()
    return listed.path, added


def add_repository(source: Source, top: bool = False) -> Repository:
    """Add it last in priority or, with `top`, first."""
    _require_folder_or_url(source)
    with locked("conf"):
        listed = _listed()
        if same := listed.find(source):
            raise RepositoryError(f"{source} is already listed, as repository {same.id}")
        added = listed.add(source, top)
        listed.save()
    return added


def remove_repository(id: int) -> Repository:
    with locked("conf"):
        listed = _listed()
        found = next((r for r in listed.repositories if r.id == id), None)
        if found is None:
            raise RepositoryError(f"no repository has the id {id}; see `peppy repo list`")
        listed.remove(found)
        listed.save()
    return found


def exclude_source(source: Source) -> list[Repository]:
    """Leave out a repository, or a folder within one. Gives the repositories that this affects."""
    with locked("conf"):
        excluded = _excluded()
        if not _listed().find(source):
            _require_folder_or_url(source)
        if not excluded.find(source):
            excluded.add(source)
            excluded.save()
    return [r for r in repositories() if source.covers(r.source) or r.source.path_to(source)]


def include_source(source: Source) -> None:
    """Undo `exclude_source`."""
    with locked("conf"):
        excluded = _excluded()
        found = excluded.find(source)
        if found is None:
            raise RepositoryError(f"{source} is not excluded")
        excluded.remove(found)
        excluded.save()
