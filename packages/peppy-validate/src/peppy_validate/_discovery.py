"""Finds the documents in a folder. Reads only `peppy_schema` and the identity of each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import rignore

from peppy_schema import (
    MAX_DOCUMENT_BYTES,
    Document,
    InvalidDocument,
    Violation,
    did_you_mean,
    identity_violations,
    is_name,
    read_document,
)

KINDS = ("node", "launcher", "contract", "pairing", "mcp_exposure")
"""What a repository publishes, in the order of its index."""

Key = tuple[str, str]
"""A kind and an identity."""

_TAGS = {f"{kind}/v1": kind for kind in (*KINDS, "repository", "launcher_fragment")}
_SKIPPED = ["!.*", "!target/", "!node_modules/", "!__pycache__/"]
_TAG = f"({'|'.join(KINDS)})/v1"


@dataclass(frozen=True, slots=True)
class Item:
    """A file, and what it is or seems meant to be."""

    path: str
    kind: str | None = None
    identity: str | None = None
    """`name:tag`, or a launcher's name."""
    document: Document | None = None
    problems: tuple[Violation, ...] = ()
    """Why it has no identity."""

    @property
    def seems_exposure(self) -> bool:
        """Whether it is one by its keys, although its `peppy_schema` does not say so."""
        match self.document and self.document.value:
            case {"targets": dict(), "manifest": dict()}:
                return self.kind is None
        return False


def discover(root: Path) -> list[Item]:
    """The documents, and what may be one gone wrong, in the order of their paths."""
    found = (identify(path) if isinstance(path, Path) else path for path in _walk(root))
    return sorted(dict.fromkeys(filter(_matters, found)), key=lambda item: item.path)


def _matters(item: Item) -> bool:
    if item.kind or not item.problems:
        return item.kind in (*KINDS, "launcher_fragment")
    return item.problems[0].rule in ("unreadable", "unknown-schema", "file-name")


def identify(path: Path) -> Item:
    try:
        document = read_document(path)
    except InvalidDocument as error:
        # It must not pass unseen, so look for what it was meant to be.
        text = _ascii(path)
        tag = re.search(rf"peppy_schema\W{{0,20}}{_TAG}", text) or re.search(_TAG, text)
        exposure = "peppy_schema" in text and re.search(r"\btargets\W{0,3}:", text)
        kind = tag[1] if tag else "mcp_exposure" if exposure else None
        return Item(str(path), kind, problems=error.violations)

    item, hint = Item(document.path, document=document), None
    match document.value:
        case {"peppy_schema": str(name)} if name in _TAGS:
            return _identified(document, _TAGS[name])
        case {"peppy_schema": found}:
            hint = did_you_mean(str(found), _TAGS)
            if not (hint or item.seems_exposure):
                return item
            message = "the file is skipped, because its `peppy_schema` is not a known one"
        case {"manifest": {"name": _, "tag": _}}:
            message = "the file is skipped, because it has no `peppy_schema`"
        case _:
            return item
    skipped = document.violation("unknown-schema", ("peppy_schema",), message, hint)
    return replace(item, problems=(replace(skipped, severity="warning"),))


def _identified(document: Document, kind: str) -> Item:
    item = Item(document.path, kind, document=document)
    if kind not in KINDS:
        return item
    if kind == "launcher":
        if is_name(stem := Path(document.path).stem):
            return replace(item, identity=stem)
        message = "a launcher is named by its file, in ASCII letters, digits, `_` and `-`"
        return replace(item, problems=(document.violation("file-name", (), message, "rename it"),))
    if problems := identity_violations(document):
        return replace(item, problems=problems)
    assert document.identity
    return replace(item, identity=document.identity[1])


def words_in(item: Item) -> set[str]:
    """What a broken file may be called. If it does not say, that is any value of one word."""
    match item.document and item.document.value:
        case {"manifest": {"name": str(name)}}:
            return {name.strip()}
    return set(re.findall(r":\s*\W?([\w-]++)(?! \w)", _ascii(Path(item.path))))


def _ascii(path: Path) -> str:
    """What can be made out of a file in any encoding."""
    try:
        if path.is_file():  # A pipe cannot be read again.
            with open(path, "rb") as file:
                return file.read(MAX_DOCUMENT_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError:
        pass
    return ""


def describe(path: Path, listed: Key) -> str:
    """Why a path does not give what an index lists there. It follows the word "which"."""
    if not os.path.isfile(path):
        return "is not a file" if os.path.lexists(path) else "does not exist"
    item = identify(path)
    if item.problems:
        return f"cannot be read at line {item.problems[0].line}: {item.problems[0].message}"
    if (item.kind, item.identity) == listed:
        return "is hidden, ignored, in a linked folder, or not named `*.json5`"
    if item.identity:
        return f"holds {item.kind} `{item.identity}`"
    return "has no `peppy_schema` that an index lists"


def claimed_twice(item: Item, first: Item) -> Violation:
    assert item.document
    message = f"{item.kind} `{item.identity}` is claimed by both {first.path} and {item.path}"
    hint = "give one of them another " + ("file name" if item.kind == "launcher" else "name or tag")
    return item.document.violation("identity-claimed-twice", ("manifest", "name"), message, hint)


def _walk(root: Path) -> Iterator[Path | Item]:
    """Each `*.json5` file, and an item for each place that could not be searched."""
    walker = rignore.walk(
        root,
        overrides=_SKIPPED,
        # What a repository holds must not depend on where it is, or on whose machine.
        read_parents_ignores=False,
        read_global_git_ignore=False,
        read_git_exclude=False,
    )
    while True:
        try:
            path = next(walker, None)
        except ValueError:
            message = "a file or folder under here is skipped, because its name is not UTF-8"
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
        yield Item(str(root), problems=(problem,))
