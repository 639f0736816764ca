"""Models of the message-format language."""

import sys
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

from ._document import Document
from ._structure import review_structure

INTEGER_RANGES = {
    **{f"u{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **{f"i{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
}
"""The least and greatest value of each integer token."""

FLOAT_MAX = {"f32": 3.4028235e38, "f64": sys.float_info.max}
"""The greatest magnitude of each float token. That of `f32` admits its usual rounded spelling."""

_ALIASES = {"str": "string", "float": "f32", "double": "f64"}


@dataclass(frozen=True, slots=True)
class Primitive:
    token: str
    """Never an alias."""


@dataclass(frozen=True, slots=True)
class Bytes:
    """`bytes` or an array of `u8`, which are the same on the wire and in JSON."""

    length: int | None = None


@dataclass(frozen=True, slots=True)
class Array:
    items: "FieldType"
    length: int | None = None


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: "FieldType"
    optional: bool = False
    description: str | None = field(default=None, compare=False)
    """Prose does not make two formats differ."""


@dataclass(frozen=True, slots=True)
class Object:
    fields: tuple[Field, ...] = ()
    """In document order, which is their order on the wire."""

    def by_name(self) -> dict[str, Field]:
        return {each.name: each for each in self.fields}


FieldType: TypeAlias = Primitive | Bytes | Array | Object

MessageFormat: TypeAlias = Object
"""A whole message. One with no fields stands for an absent format: an empty payload."""

Message: TypeAlias = dict[str, Any]
"""A message in Python: `bytes` for bytes, and nanoseconds since 1970 for a `time`."""


def parse_message_format(document: Document) -> MessageFormat:
    """A document that holds a bare message format. Raises `InvalidDocument`."""
    review_structure(document, "message_format").require_none()
    return build_object(document.value)


def build_object(written: dict[str, Any]) -> Object:
    return Object(tuple(_build_field(*each) for each in written.items() if each[0][:1] != "$"))


def _build_field(name: str, written: str | dict[str, Any]) -> Field:
    if isinstance(written, str):
        return Field(name, _build_type(written))
    optional, description = written.get("$optional", False), written.get("$description")
    return Field(name, _build_type(written), optional, description)


@cache
def _build_token(token: str) -> FieldType:
    return Bytes() if token == "bytes" else Primitive(_ALIASES.get(token, token))


def _build_type(written: str | dict[str, Any]) -> FieldType:
    if isinstance(written, str):
        return _build_token(written)
    match written.get("$type", "object"):
        case "object":
            return build_object(written)
        case "array":
            items, length = _build_type(written["$items"]), written.get("$length")
            return Bytes(length) if items == Primitive("u8") else Array(items, length)
        case token:
            return _build_type(token)
