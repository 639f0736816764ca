"""Finds the `.msg` file of a type in the operator's folders."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ._settings import BadSettings


def check_folders(folders: Sequence[Path]) -> None:
    for folder in folders:
        if not any(folder.rglob("*.msg")):
            raise BadSettings(f"{folder} holds no .msg file")


class MsgFiles:
    """The first folder that has a type wins it."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]

    def of_package(self, package: str, name: str) -> Path | None:
        return next((path for path in self._by_name[name] if _package(path) == package), None)

    def loose(self, name: str) -> Path | None:
        """One that lies right in a folder, whose name need not be that of its package."""
        return next((path for path in self._by_name[name] if path.parent in self._folders), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder in self._folders:
            for path in sorted(folder.rglob("*.msg")):
                found[path.stem].append(path)
        return found


def _package(path: Path) -> str:
    """Of `PACKAGE/Name.msg`, `PACKAGE/msg/Name.msg` or `PACKAGE/msg/group/Name.msg`."""
    packages = (folder.parent for folder in path.parents[:2] if folder.name == "msg")
    return next(packages, path.parent).name
