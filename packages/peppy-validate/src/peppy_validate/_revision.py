"""The documents of a git checkout as they were at a commit. The checkout is only read."""

import io
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ._git import ask_git
from ._home import RepositoryError
from ._places import Folder

_LINK, _SUBMODULE = b"120000", b"160000"
_IGNORE_FILES = (".gitignore", ".ignore")


class _Entry(NamedTuple):
    mode: bytes
    hash: str
    path: PurePosixPath


class Revision:
    """Copies them into the empty folder `copy`. Raises `RepositoryError`."""

    def __init__(self, inside: Path, ref: str, copy: Path) -> None:
        self.ref, self._copy = ref, copy.resolve()
        self._folders: dict[Path, Folder] = {}
        try:
            top = ask_git(inside, "rev-parse", "--show-toplevel")
        except RepositoryError as error:
            raise RepositoryError(f"cannot find the git checkout of {inside}: {error}") from None
        self.top = Path(os.fsdecode(top.removesuffix(b"\n"))).resolve()
        if not (commit := _commit(self.top, ref)):
            raise RepositoryError(
                f"`{ref}` names no commit in {self.top}; a shallow clone must fetch it first"
            )
        try:
            self._write(self.top, commit, self._copy)
        except OSError as error:
            raise RepositoryError(f"cannot copy the documents of `{ref}`: {error}") from None

    def holds(self, path: Path) -> bool:
        """Whether git knows what was at a path of today."""
        path = path.resolve()
        if not path.is_relative_to(self.top):
            return False
        inner = path.relative_to(self.top)
        if (self._copy / inner).exists():
            return True
        # A clone of another repository, or an ignored download, is no part of this history.
        if any((self.top / part / ".git").exists() for part in (inner, *inner.parents[:-1])):
            return False
        return not _answer(self.top, "check-ignore", "--", f"./{inner}")

    def folder(self, path: Path) -> Folder | None:
        """What a folder of today held then, if git knows."""
        # As it is written, since a link on the way may have led elsewhere then.
        if (then := self._in_copy(path)) and then.exists() and self.is_copy(str(then)):
            then = then.resolve()
        elif self.holds(path):
            then = self._copy / path.resolve().relative_to(self.top)
        else:
            return None
        return self._folders.setdefault(then, Folder(then, None if then.exists() else []))

    def is_copy(self, path: str) -> bool:
        return Path(path).resolve().is_relative_to(self._copy)

    def today(self, path: str) -> str:
        """Where a copied file would be in the checkout. Any other path stays as it is."""
        if not Path(path).is_relative_to(self._copy):
            return path
        return os.path.relpath(self.top / Path(path).relative_to(self._copy))

    def labelled(self, text: str) -> str:
        """With each copied file named as git would name it."""
        return text.replace(f"{self._copy}/", f"{self.ref}:").replace(str(self._copy), self.ref)

    def _in_copy(self, path: Path) -> Path | None:
        """Follows no link of the checkout. `None` for a path outside it."""
        path = Path(os.path.abspath(path))
        for start in (*reversed(path.parents), path):
            if (real := Path(os.path.realpath(start))).is_relative_to(self.top):
                return self._copy / real.relative_to(self.top) / path.relative_to(start)
        return None

    def _write(self, checkout: Path, commit: str, copy: Path) -> None:
        entries = list(_entries(checkout, commit))
        links = {}
        for at, to in _contents(checkout, [e for e in entries if e.mode == _LINK]).items():
            # An absolute link must not lead to today's file, nor a relative one miss its mark.
            target = Path(os.path.normpath(checkout / at.parent / os.fsdecode(to)))
            links[at] = self._in_copy(target) or target
        linked = {str(to.relative_to(copy)) for to in links.values() if to.is_relative_to(copy)}
        wanted = [
            entry
            for entry in entries
            if entry.mode not in (_LINK, _SUBMODULE)
            and (_is_read(entry.path) or str(entry.path) in linked)
        ]
        files = _contents(checkout, wanted)
        (copy / ".git").mkdir(parents=True)  # Only then does a `.gitignore` count.
        for parent in {path.parent for path in (*files, *links)}:
            (copy / parent).mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            (copy / path).write_bytes(content)
        for _, pinned, path in (entry for entry in entries if entry.mode == _SUBMODULE):
            if (checkout / path / ".git").exists():  # Else neither side sees into it.
                if not _commit(checkout / path, pinned):
                    message = f"submodule {path} lacks commit {pinned}, which `{self.ref}` uses"
                    raise RepositoryError(f"{message}; fetch it there first")
                self._write(checkout / path, pinned, copy / path)
        for path, target in links.items():  # Last, so that nothing is written through one.
            (copy / path).symlink_to(target)


def _is_read(path: PurePosixPath) -> bool:
    return path.suffix == ".json5" or path.name in _IGNORE_FILES


def _commit(checkout: Path, ref: str) -> str | None:
    return _answer(checkout, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def _answer(checkout: Path, *question: str) -> str | None:
    """`None` if git says no."""
    try:
        return os.fsdecode(ask_git(checkout, *question)).strip()
    except RepositoryError:
        return None


def _entries(checkout: Path, commit: str) -> Iterator[_Entry]:
    for line in ask_git(checkout, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
        facts, _, name = line.partition(b"\t")
        mode, _, found = facts.split()
        path = PurePosixPath(os.fsdecode(name))
        if not (path.is_absolute() or ".." in path.parts):  # Git would not check such a one out.
            yield _Entry(mode, found.decode(), path)


def _contents(checkout: Path, entries: list[_Entry]) -> dict[PurePosixPath, bytes]:
    """The committed bytes, which are what a pin is the hash of."""
    asked = "".join(f"{entry.hash}\n" for entry in entries).encode()
    answers = io.BytesIO(ask_git(checkout, "cat-file", "--batch", given=asked) if asked else b"")
    contents = {}
    for entry in entries:
        size = answers.readline().split()[-1]
        if not size.isdigit():
            raise RepositoryError(f"git does not have the content of {entry.path}")
        contents[entry.path] = answers.read(int(size) + 1)[:-1]
    return contents
