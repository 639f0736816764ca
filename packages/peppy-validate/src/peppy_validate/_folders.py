"""Finds documents by `name:tag` in plain folders, with no index."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from peppy_schema import Contract, Document, InvalidDocument, parse_contract, read_document

_SKIPPED_FOLDERS = {"target", "node_modules", "__pycache__"}


class Unresolved(Exception):
    """No single document has the identity that was asked for."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class Folders:
    """Folders to search. The first one that holds an identity wins it."""

    def __init__(self, folders: Iterable[str | os.PathLike[str]]) -> None:
        self._folders = [_Folder(Path(folder)) for folder in folders]
        self._contracts: dict[str, Contract] = {}

    def contract(self, identity: str) -> Contract:
        """Raises `Unresolved`, or `InvalidDocument` if the contract does not parse."""
        if identity not in self._contracts:
            self._contracts[identity] = parse_contract(self.find("contract", identity))
        return self._contracts[identity]

    def find(self, kind: str, identity: str) -> Document:
        """The `contract` or `mcp_exposure` with this identity. Raises `Unresolved`."""
        subject = f"{kind} `{identity}`"
        if not self._folders:
            raise Unresolved(f"{subject} not found", "name its folder with `--contracts DIR`")
        for folder in self._folders:
            if found := folder.documents.get((f"{kind}/v1", identity)):
                if len({document.content for document in found}) > 1:
                    paths = " and ".join(document.path for document in found)
                    raise Unresolved(f"{subject} is claimed by {paths}", "keep one of them")
                return found[0]
        searched = ", ".join(str(folder.path) for folder in self._folders)
        broken = [problem for folder in self._folders for problem in folder.unreadable]
        hint = f"it may be in a file that cannot be read: {'; '.join(broken[:3])}"
        raise Unresolved(f"{subject} not found in {searched}", hint if broken else None)


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unreadable: list[str] = []

    @cached_property
    def documents(self) -> dict[tuple[str, str], list[Document]]:
        found: dict[tuple[str, str], list[Document]] = {}
        for file in _json5_files(self.path):
            try:
                document = read_document(file)
            except InvalidDocument as error:
                self.unreadable.append(str(error))
                continue
            if document.identity and document.identity[0].endswith("/v1"):
                found.setdefault(document.identity, []).append(document)
                continue
            match document.value:
                case {"peppy_schema": str(schema)} if schema.startswith(("contract", "mcp_")):
                    self.unreadable.append(f"{file}: not a `/v1` document with a name and a tag")
        return found


def _json5_files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SKIPPED_FOLDERS)
        for name in sorted(names):
            if (
                name.endswith(".json5")
                and name[0] != "."
                and (file := Path(parent, name)).is_file()
            ):
                yield file
