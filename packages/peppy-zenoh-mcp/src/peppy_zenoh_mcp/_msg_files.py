"""Finds the `.msg` file of a type in the operator's folders."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

from ._settings import BadSettings


def check_folders(folders: Sequence[Path]) -> None:
    for folder in folders:
        if not any(_msg_files(folder)):
            raise BadSettings(f"{folder} holds no .msg file")


class MsgFiles:
    """The first folder that has a type wins it."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]

    def of_package(self, package: str, name: str) -> Path | None:
        for path in self._by_name[name]:
            if (_declared_package(path) or _package_folder(path).name) == package:
                return path
        return None

    def loose(self, name: str) -> Path | None:
        """One that lies right in a folder, and whose package nothing declares."""
        paths = (path for path in self._by_name[name] if path.parent in self._folders)
        return next((path for path in paths if not _declared_package(path)), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder in self._folders:
            for path in _msg_files(folder):
                found[path.stem].append(path)
        return found


def _msg_files(top: Path) -> Iterator[Path]:
    """Not `rglob`, which skips links to folders, although workspaces link to their packages."""
    linked = {os.path.realpath(top)}
    for folder, inner, names in os.walk(top, followlinks=True):
        inner.sort()
        if folder != str(top) and os.path.islink(folder):
            if (target := os.path.realpath(folder)) in linked:
                inner.clear()
                continue
            linked.add(target)
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".msg"))


def _package_folder(path: Path) -> Path:
    """Of `PACKAGE/Name.msg`, `PACKAGE/msg/Name.msg` or `PACKAGE/msg/group/Name.msg`."""
    return next((each.parent for each in path.parents[:2] if each.name == "msg"), path.parent)


def _declared_package(path: Path) -> str:
    """A checkout's folder often has another name than its package."""
    try:
        return ElementTree.parse(_package_folder(path) / "package.xml").findtext("name", "").strip()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return ""
