"""Finds the documents in a folder. Reads only `peppy_schema` and the identity of each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import rignore

from peppy_schema import (
    Document,
    InvalidDocument,
    Violation,
    did_you_mean,
    identity_violations,
    read_document,
)

KINDS = ("node", "launcher", "contract", "pairing", "mcp_exposure")
"""What a repository publishes, in the order of its index."""

_TAGS = {f"{kind}/v1": kind for kind in KINDS}
_UNLISTED_TAGS = ("repository/v1", "launcher_fragment/v1")
_SKIPPED_FOLDERS = ("target", "node_modules", "__pycache__")
_NAME = re.compile(r"[A-Za-z0-9_-]+")
_TAG = f"({'|'.join(KINDS)})/v1"
_HEAD_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Item:
    """A file that is a document of one of the `KINDS`, or seems meant as one."""

    path: str
    kind: str | None
    identity: str | None
    """`name:tag`, or a launcher's name. With `problems` it is a guess, and may lack the tag."""
    document: Document | None = None
    problems: tuple[Violation, ...] = ()
    """Why it cannot be indexed."""


def discover(root: Path) -> list[Item]:
    """In the order of their paths."""
    found = (identify(path) if isinstance(path, Path) else path for path in _walk(root))
    return sorted(filter(None, found), key=lambda item: item.path)


def identify(path: Path) -> Item | None:
    """`None` for a file that is of no concern to a repository."""
    try:
        document = read_document(path)
    except InvalidDocument as error:
        return _guess(path, error.violations)
    match document.value:
        case {"peppy_schema": str(tag)} if tag in _TAGS:
            return _identified(document, _TAGS[tag])
        case {"peppy_schema": str(tag)} if tag not in _UNLISTED_TAGS:
            if not (hint := did_you_mean(tag, _TAGS)):
                return None
            message = f"the file is skipped, because its `peppy_schema` is `{tag}`"
        case {"manifest": {"name": _, "tag": _}} if "peppy_schema" not in document.value:
            message, hint = "the file is skipped, because it has no `peppy_schema`", None
        case _:
            return None
    skipped = document.violation("unknown-schema", ("peppy_schema",), message, hint)
    return Item(document.path, None, None, document, (replace(skipped, severity="warning"),))


def describe(path: Path) -> str:
    """What is at a path where an index expects something else. It follows the word "which"."""
    if not os.path.isfile(path):
        return "is not a file" if os.path.lexists(path) else "does not exist"
    try:
        read_document(path)
    except InvalidDocument as error:
        [first] = error.violations
        return f"cannot be read at line {first.line}: {first.message}"
    item = identify(path)
    if item and item.problems:
        return f"cannot be identified: {item.problems[0].message}"
    return f"holds {item.kind} `{item.identity}`" if item else "has no `peppy_schema` that we list"


def _identified(document: Document, kind: str) -> Item:
    problems: tuple[Violation, ...] = ()
    identity = None
    if kind == "launcher":
        identity = Path(document.path).stem
        if not _NAME.fullmatch(identity):
            message = "a launcher is named by its file, in ASCII letters, digits, `_` and `-`"
            problems = (document.violation("file-name", (), message, "rename the file"),)
    else:
        problems = identity_violations(document)
        match document.value:
            case {"manifest": {"name": str(name), "tag": str(tag)}} if not problems:
                identity = f"{name}:{tag}"
            case {"manifest": {"name": str(name)}}:
                identity = name
    return Item(document.path, kind, identity, document, problems)


def _guess(path: Path, problems: tuple[Violation, ...]) -> Item | None:
    """What a file that does not decode was meant to be, so that it never passes unseen."""
    try:
        with open(path, "rb") as file:
            # Whatever the encoding, the ASCII is still there once the NULs are gone.
            text = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        return Item(str(path), None, None, None, problems)
    kind = re.search(rf"peppy_schema\W{{0,20}}{_TAG}", text) or re.search(_TAG, text)
    if not kind:
        return None
    manifest = text[max(text.find("manifest:"), 0) :]
    parts = (re.search(rf"\b{key}\W{{1,20}}([\w-]+)", manifest) for key in ("name", "tag"))
    identity = ":".join(part[1] for part in parts if part)
    return Item(str(path), kind[1], identity or None, None, problems)


def _walk(root: Path) -> Iterator[Path | Item]:
    """Each `*.json5` file, and an item for each place that could not be searched."""
    walker = rignore.walk(
        root,
        # What a repository holds must not depend on where it is, or on whose machine.
        read_parents_ignores=False,
        read_global_git_ignore=False,
        read_git_exclude=False,
        should_exclude_entry=lambda path: path.name[0] == "." or path.name in _SKIPPED_FOLDERS,
    )
    while True:
        try:
            path = next(walker, None)
        except ValueError:
            message = "a file or folder here is skipped, because its name is not UTF-8"
            problem = Violation("file-name", message, str(root), severity="warning")
        except OSError as error:
            if "os error" not in str(error):  # A bad pattern in an ignore file above the root.
                continue
            reason = str(error).rpartition("operation on ")[2]
            problem = Violation("unreadable", f"cannot search {reason}", str(root))
        else:
            if path is None:
                return
            if path.suffix == ".json5" and os.path.isfile(path):
                yield path
            continue
        yield Item(str(root), None, None, None, (problem,))
