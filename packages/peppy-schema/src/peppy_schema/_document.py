"""A JSON5 file as read: its bytes, its value, and where each part stands."""

import hashlib
import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ._json5 import Json5Error, decode
from ._positions import Pointer, Positions, find_positions
from ._violation import InvalidDocument, Violation

MAX_DOCUMENT_BYTES = 4 * 1024 * 1024

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """Decoded JSON5 whose structure is still unchecked."""

    path: str
    content: bytes
    value: Any
    _lines: "_Lines"
    _positions: Positions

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

    @property
    def flaws(self) -> list[Violation]:
        """Repeated keys and numbers that are not finite: legal JSON5, but never in a document."""
        return [self._lines.violation(self.path, error) for error in self._positions.errors]

    def violation(
        self, rule: str, at: Pointer, message: str, hint: str | None = None, *, key: bool = False
    ) -> Violation:
        """A violation placed at a value or, with `key`, at the key that holds it."""
        offset = (self._positions.keys if key else self._positions.values)[at]
        if len(message) > 4000:  # A huge key would else be repeated in each message under it.
            message = f"{message[:2000]}...{message[-2000:]}"
        return Violation(rule, message, self.path, *self._lines.position(offset), hint)


class _Lines:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self._text))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def violation(self, path: str, error: Json5Error) -> Violation:
        return Violation(error.rule, str(error), path, *self.position(error.offset))


def read_document(path: StrPath) -> Document:
    """Read a JSON5 file. Raises `InvalidDocument`, also when the file cannot be opened."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise _refusal("unreadable", f"cannot read the file: {error.strerror}", path) from None
    return parse_document(content, path)


def parse_document(content: bytes, path: StrPath = "<document>") -> Document:
    """Decode JSON5. `path` only labels violations. Raises `InvalidDocument`."""
    if len(content) > MAX_DOCUMENT_BYTES:
        raise _refusal("document-too-large", "the file is larger than the limit of 4 MiB", path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _refusal("encoding", "the file is not UTF-8; save it as UTF-8", path, line) from None
    lines = _Lines(text)
    try:
        return Document(os.fspath(path), content, decode(text), lines, find_positions(text))
    except Json5Error as error:
        raise InvalidDocument([lines.violation(os.fspath(path), error)]) from None


def _refusal(rule: str, message: str, path: StrPath, line: int = 1) -> InvalidDocument:
    return InvalidDocument([Violation(rule, message, os.fspath(path), line)])
