"""One version of a ROS 2 type: its hash, and its messages from CDR. rosbags does both."""

import struct
from functools import cached_property, partial
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

Fields = list[tuple[str, Any]]
"""Each name with its type, as rosbags describes one."""

FILLER: Fields = [("structure_needs_at_least_one_member", (Nodetype.BASE, ("uint8", 0)))]
"""What ROS 2 gives a message that has no fields."""

_MAX_PARTS = 500_000  # Each takes up to 300 bytes, for as little as one byte of a payload.
_MAX_UNROLLED = 4096


class Decoded(NamedTuple):
    message: dict[str, Any]
    """Its arrays of numbers are NumPy's views of the payload."""
    unread: int
    """How many bytes follow it."""


class TypeVersion:
    def __init__(self, name: str, definitions: dict[str, Fields]) -> None:
        if sum(map(_unrolled, definitions.values())) > _MAX_UNROLLED:
            raise ValueError(f"its fixed arrays hold more than {_MAX_UNROLLED} strings or messages")
        self._name, self._definitions = name, definitions
        self._parts = 0
        # ROS 2 turns the `char` of a `.msg` file into `uint8` before it takes the hash.
        self.hash = _store(definitions, as_uint8="char").hash_rihs01(name)

    def decode(self, payload: bytes) -> Decoded:
        """Raises `ValueError`. Not `deserialize_cdr`, which refuses what follows a message."""
        if len(payload) < 4 or payload[:2] not in (b"\0\0", b"\0\1"):
            raise ValueError("it does not start as plain CDR does")
        codec = self._decoding.get_msgdef(self._name)
        read = codec.deserialize_cdr_le if payload[1] else codec.deserialize_cdr_be
        body, self._parts = memoryview(payload)[4:], 0
        try:
            message: Any
            message, end = read(body, 0, codec.cls, self._decoding)
        except struct.error:
            raise ValueError("it ends before its last field") from None
        except SerdeError as error:
            raise ValueError(str(error)) from None
        return Decoded(message, len(body) - end)

    @cached_property
    def _decoding(self) -> Typestore:
        store: Any = _store(self._definitions, as_uint8="byte")  # rosbags would give it a sign.
        for name, fields in self._definitions.items():
            names = [] if fields == FILLER else [field for field, _ in fields]
            store.types[name] = partial(self._part, names)  # In place of a generated class.
        return store  # type: ignore[no-any-return]

    def _part(self, names: list[str], *values: Any) -> dict[str, Any]:
        self._parts += 1
        if self._parts > _MAX_PARTS:
            raise ValueError(f"it holds more than {_MAX_PARTS} messages")
        return dict(zip(names, values, strict=False))


def _unrolled(fields: Fields) -> int:
    """The items for each of which rosbags generates and compiles code."""
    arrays = (detail for _, (node, detail) in fields if node == Nodetype.ARRAY)
    return sum(
        size for (node, kind), size in arrays if node == Nodetype.NAME or kind[0] == "string"
    )


def _store(definitions: dict[str, Fields], as_uint8: str) -> Typestore:
    def retype(node: Nodetype, detail: Any) -> Any:
        if node == Nodetype.NAME:
            return node, detail
        kind, size = detail
        if node == Nodetype.BASE:
            return node, ("uint8" if kind == as_uint8 else kind, size)
        return node, (retype(*kind), size)

    store = Typestore()
    for name, fields in definitions.items():
        store.fielddefs[name] = [], [(field, retype(*kind)) for field, kind in fields]
    return store
