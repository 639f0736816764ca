"""Message format to published JSON Schema."""

from collections.abc import Iterator, Mapping
from typing import Any

from peppy_schema import (
    INTEGER_RANGES,
    Array,
    Bounds,
    Bytes,
    Field,
    FieldType,
    MessageFormat,
    Object,
    Primitive,
)

SCHEMA_MAPPING_VERSION = 1

# A JSON number loses precision above 2^53, so these travel as decimal strings.
DECIMAL_PATTERNS = {"u64": "^(0|[1-9][0-9]*)$", "i64": "^(0|-?[1-9][0-9]*)$"}

_PRIMITIVES: dict[str, dict[str, Any]] = {
    "bool": {"type": "boolean"},
    "string": {"type": "string"},
    "time": {"type": "string", "format": "date-time"},
    "f32": {"type": "number"},
    "f64": {"type": "number"},
    **{
        token: {"type": "string", "pattern": DECIMAL_PATTERNS[token]}
        if token in DECIMAL_PATTERNS
        else {"type": "integer", "minimum": low, "maximum": high}
        for token, (low, high) in INTEGER_RANGES.items()
    },
}


def json_schema(
    message_format: MessageFormat, restrict: Mapping[str, Bounds] | None = None
) -> dict[str, Any]:
    """The schema of a message, with `restrict` narrowing its top-level numbers."""
    schema = _schema(message_format)
    for name, bounds in (restrict or {}).items():
        if bounds.min is not None:
            schema["properties"][name]["minimum"] = bounds.min
        if bounds.max is not None:
            schema["properties"][name]["maximum"] = bounds.max
    return schema


def base64_length(byte_count: int) -> int:
    return 4 * ((byte_count + 2) // 3)


def _property(field: Field) -> dict[str, Any]:
    schema = _schema(field.type)
    return schema | {"description": field.description} if field.description else schema


def _schema(kind: FieldType) -> dict[str, Any]:
    schema: dict[str, Any]
    match kind:
        case Primitive(token):
            schema = dict(_PRIMITIVES[token])
        case Bytes(length):
            schema = {"type": "string", "contentEncoding": "base64"}
            if length is not None:
                schema["minLength"] = schema["maxLength"] = base64_length(length)
        case Array(items, length):
            schema = {"type": "array", "items": _schema(items)}
            if length is not None:
                schema["minItems"] = schema["maxItems"] = length
        case Object(fields):
            schema = {"type": "object", "properties": {f.name: _property(f) for f in fields}}
            if required := [field.name for field in fields if not field.optional]:
                schema["required"] = required
            schema["additionalProperties"] = False
    return schema


def unconvertible(kind: FieldType, path: str = "") -> Iterator[str]:
    """Each reason why a format that parses still cannot be published."""
    match kind:
        case Array(items, length):
            scalar = isinstance(items, Primitive) and items.token not in ("string", "time")
            if length is not None and not scalar:
                yield f"field `{path}` has `$length`, but a fixed array holds numbers or `bool`"
            yield from unconvertible(items, f"{path}[]")
        case Object(fields):
            for field in fields:
                inner = f"{path}.{field.name}" if path else field.name
                if field.name == "instance_id":
                    yield f"field `{inner}` uses the reserved name `instance_id`"
                yield from unconvertible(field.type, inner)
