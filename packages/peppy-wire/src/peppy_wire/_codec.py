"""Messages to and from Cap'n Proto payloads. Readers and writers are built once per format."""

import operator
from collections.abc import Callable, Sized
from functools import cache
from typing import Any

import capnp

from peppy_schema import Array, Bytes, FieldType, Message, MessageFormat, Object, Primitive

from ._capnp_schema import compile_struct
from ._errors import BadMessage

_Read = Callable[[Any], Any]
_Write = Callable[[Any, str, Any], None]
"""Puts a value in the named field of a struct builder."""
_Fill = Callable[[Any, Any], None]
"""Fills a struct builder from a value."""

_FAILURES = (capnp.KjException, ValueError, TypeError, OverflowError)

# Pointers can alias, so a tiny payload could claim gigabytes. A message may read as its own
# size and this many words more, which leaves room for lists of empty objects.
_SPARE_WORDS = 4096


class Codec:
    """Encodes and decodes the messages of one format. Both raise `BadMessage`."""

    def __init__(self, message_format: MessageFormat) -> None:
        self._empty = not message_format.fields
        if not self._empty:
            self._struct, self._parser = compile_struct(message_format)
        self._fill = _object_filler(message_format)
        self._read = _reader(message_format)

    def encode(self, message: Message) -> bytes:
        builder = None if self._empty else self._struct.new_message()
        self._fill(builder, message)
        return b"" if builder is None else builder.to_bytes()

    def decode(self, payload: bytes) -> Message:
        if self._empty:
            return {}
        limit = len(payload) // 8 + _SPARE_WORDS
        try:
            with self._struct.from_bytes(payload, traversal_limit_in_words=limit) as reader:
                message: Message = self._read(reader)
        except _FAILURES as error:
            what = f"a payload of {len(payload)} bytes is not a message of its format"
            raise BadMessage(f"{what}: {_cause(error)}") from None
        return message


@cache
def codec(message_format: MessageFormat) -> Codec:
    return Codec(message_format)


def _reader(kind: FieldType) -> _Read:
    match kind:
        case Object(fields):
            parts = [(f.name, f"f{i}", f.optional, _reader(f.type)) for i, f in enumerate(fields)]

            def read_object(struct: Any) -> Message:
                message = {}
                for name, slot, optional, read in parts:
                    if not optional or struct._has(slot):
                        value = struct._get(slot)  # An attribute is first sought in vain.
                        message[name] = value if read is _unchanged else read(value)
                return message

            return read_object
        case Array(items, length):
            read = _reader(items)
            if read is _unchanged:
                return lambda values: list(_of_length(values, length))
            return lambda values: list(map(read, values))
        case Bytes(length):
            return lambda data: _of_length(data, length)
        case Primitive(token):
            return _read_time if token == "time" else _unchanged


def _read_time(struct: Any) -> int:
    if (nanoseconds := struct._get("f1")) >= 10**9:
        raise ValueError(f"a time has {nanoseconds} nanoseconds")
    return int(struct._get("f0") * 10**9 + nanoseconds)


def _object_filler(kind: Object) -> _Fill:
    parts = [(f.name, f"f{i}", f.optional, _writer(f.type)) for i, f in enumerate(kind.fields)]
    names = {field.name for field in kind.fields}

    def fill(struct: Any, message: Any) -> None:
        if not isinstance(message, dict):
            raise BadMessage(f"expected a dict, not {type(message).__name__}")
        if not names.issuperset(message):
            raise BadMessage(f"unknown field `{next(k for k in message if k not in names)}`")
        for name, slot, optional, write in parts:
            if (value := message.get(name)) is not None:
                try:
                    write(struct, slot, value)
                except (BadMessage, *_FAILURES) as error:
                    raise BadMessage(f"field `{name}`: {_cause(error)}") from None
            elif not optional:
                raise BadMessage(f"field `{name}` is missing")

    return fill


def _fill_time(struct: Any, nanoseconds: Any) -> None:
    struct.f0, struct.f1 = divmod(operator.index(nanoseconds), 10**9)


def _writer(kind: FieldType) -> _Write:
    match kind:
        case Object() | Primitive("time"):
            fill = _filler(kind)
            return lambda struct, slot, value: fill(struct.init(slot), value)
        case Array(Object() | Primitive("time") as items):
            fill = _filler(items)

            def write(struct: Any, slot: str, values: Any) -> None:
                for item, value in zip(struct.init(slot, len(values)), values, strict=True):
                    fill(item, value)

            return write
        case _:
            prepare = _preparer(kind)
            return lambda struct, slot, value: setattr(struct, slot, prepare(value))


def _filler(kind: FieldType) -> _Fill:
    return _object_filler(kind) if isinstance(kind, Object) else _fill_time


def _preparer(kind: FieldType) -> _Read:
    """Brings a value to a type that pycapnp takes, so that a NumPy array or scalar will do."""
    match kind:
        case Bytes(length):
            return lambda data: _of_length(
                data if type(data) is bytes else memoryview(data).tobytes(), length
            )
        case Array(items, length):
            prepare = _preparer(items)
            return lambda values: _of_length(list(map(prepare, _not_text(values))), length)
        case Primitive("f32" | "f64"):
            return float
        case Primitive(token) if token[0] in "ui":
            return operator.index
        case _:
            return _unchanged


def _not_text(values: Any) -> Any:
    if isinstance(values, str):
        raise TypeError("expected a list, not str")
    return values


def _unchanged(value: Any) -> Any:
    return value


def _of_length(values: Sized, length: int | None) -> Any:
    if length is not None and len(values) != length:
        raise ValueError(f"a fixed array has {len(values)} items, not {length}")
    return values


def _cause(error: Exception) -> str:
    """The readable part: Cap'n Proto's text also holds C++ conditions and a stack."""
    if not isinstance(error, capnp.KjException):
        return str(error)
    text = str(error.description or error).partition("\n")[0]
    return (text.partition("; ")[2] if text.startswith("expected ") else text)[:200]
