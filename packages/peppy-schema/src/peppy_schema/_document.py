"""A JSON5 file as read: its bytes, its value, and where each part stands."""

import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ._json5 import Json5Error, decode
from ._positions import Pointer, Positions, find_positions, is_plain
from ._violation import InvalidDocument, Violation

MAX_DOCUMENT_BYTES = 4 * 1024 * 1024

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """Decoded JSON5 whose structure is still unchecked."""

    path: str
    content: bytes
    value: Any
    _flaws: list[tuple[Pointer, Json5Error]]

    @cached_property
    def sha256(self) -> str:
        """The fingerprint that a pin names."""
        return hashlib.sha256(self.content).hexdigest()

    @property
    def identity(self) -> tuple[str, str] | None:
        """`peppy_schema` and `name:tag`, which can be read however broken the rest is."""
        match self.value:
            case {"peppy_schema": str(schema), "manifest": {"name": str(name), "tag": str(tag)}}:
                return schema, f"{name}:{tag}"
        return None

    def flaws(self) -> Iterator[tuple[Pointer, Violation]]:
        """Repeated keys and numbers that are not finite: legal JSON5, but never in a document."""
        return ((at, self._text.violation(self.path, error)) for at, error in self._flaws)

    def violation(
        self, rule: str, at: Pointer, message: str, hint: str | None = None, *, key: bool = False
    ) -> Violation:
        """A violation at a value or, with `key`, at its key. An absent one is at its parent."""
        positions, value = self._text.positions, self.value
        for depth, step in enumerate(at):
            try:
                value = value[step]
            except (LookupError, TypeError):
                at, key = at[:depth], False
                break
        offset = (positions.keys if key else positions.values)[at]
        return Violation(rule, _short(message), self.path, *self._text.position(offset), hint)

    @cached_property
    def _text(self) -> "_Text":
        return _Text(self.content.decode("utf-8-sig"))


class _Text:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def positions(self) -> Positions:
        return find_positions(self._text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self._text))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def violation(self, path: str, error: Json5Error) -> Violation:
        return Violation(error.rule, _short(str(error)), path, *self.position(error.offset))


def _short(message: str) -> str:
    """A huge key would else be repeated in each message under it."""
    return message if len(message) <= 4000 else f"{message[:2000]}...{message[-2000:]}"


def read_document(path: StrPath) -> Document:
    """Read a JSON5 file. Raises `InvalidDocument`, also when the file cannot be opened."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise _refusal("unreadable", f"cannot read the file: {error.strerror}", path) from None
    except ValueError:  # A NUL, or half a surrogate pair.
        raise _refusal("unreadable", "no file can have this name", path) from None
    return parse_document(content, path)


def parse_document(content: bytes, path: StrPath = "<document>") -> Document:
    """Decode JSON5. `path` only labels violations. Raises `InvalidDocument`."""
    if len(content) > MAX_DOCUMENT_BYTES:
        raise _refusal("document-too-large", "the file is larger than the limit of 4 MiB", path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.object[: error.start].decode()) from None
    if "\0" in text[:2]:  # UTF-16 with no byte-order mark is also UTF-8, with NULs in between.
        raise _not_utf8(path, "")
    try:
        value = decode(text)
        flaws = [] if is_plain(text, value) else find_positions(text).flaws
    except Json5Error as error:
        raise InvalidDocument([_Text(text).violation(os.fspath(path), error)]) from None
    return Document(os.fspath(path), content, value, flaws)


def _not_utf8(path: StrPath, before: str) -> InvalidDocument:
    position = _Text(before).position(len(before))
    return _refusal("encoding", "the file is not UTF-8; save it as UTF-8", path, *position)


def _refusal(
    rule: str, message: str, path: StrPath, line: int = 1, column: int = 1
) -> InvalidDocument:
    return InvalidDocument([Violation(rule, message, os.fspath(path), line, column)])
