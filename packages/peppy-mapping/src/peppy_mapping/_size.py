"""The static maximum size of a message as compact JSON."""

import json

from peppy_schema import Array, Bytes, FieldType, Object, Primitive

from ._json_schema import base64_length

# Peppy's figures, so that both implementations accept the same `max_result_bytes`.
_PRIMITIVE_BYTES = {
    "bool": 5,
    "u8": 3,
    "u16": 5,
    "u32": 10,
    "u64": 22,
    "i8": 4,
    "i16": 6,
    "i32": 11,
    "i64": 22,
    "f32": 24,
    "f64": 24,
    "time": 41,
}


def static_size(kind: FieldType) -> int | None:
    """The most bytes that a value can take, or `None` if there is no such limit."""
    match kind:
        case Primitive(token):
            return _PRIMITIVE_BYTES.get(token)
        case Bytes(length):
            return None if length is None else base64_length(length) + 2
        case Array(items, length):
            item = static_size(items)
            if length is None or item is None:
                return None
            return _brackets_and_commas(length) + length * item
        case Object(fields):
            total = _brackets_and_commas(len(fields))
            for field in fields:
                if (value := static_size(field.type)) is None:
                    return None
                total += len(json.dumps(field.name, ensure_ascii=False).encode()) + 1 + value
            return total


def _brackets_and_commas(count: int) -> int:
    return 2 + max(count - 1, 0)
