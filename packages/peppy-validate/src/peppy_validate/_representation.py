"""The rules that hold a `representation` to the message that it reads."""

from collections.abc import Iterator

from peppy_schema import (
    Array,
    Bytes,
    Field,
    FieldType,
    Finding,
    Object,
    Primitive,
    ServiceEntry,
    TopicEntry,
    did_you_mean,
)

# No depth camera tells fewer levels apart, and few see as many metres.
_FEWEST_DEPTH_LEVELS = 100

_EDGE = "`u8`, `u16` or `u32`"
_ROLE_TYPES = {
    "data": "`bytes` or an array of `u8`",
    "encoding": "`string`",
    "width": _EDGE,
    "height": _EDGE,
}


def check_representation(
    entry: TopicEntry | ServiceEntry, source: str, fields: dict[str, Field]
) -> Iterator[Finding]:
    """`fields` are those of the topic's message or the service's response, as `source` says."""
    if entry.representation is None:
        return
    at = (*entry.at, "representation")
    if not fields:
        message = f"has no {source} format for a `representation` to read"
        yield Finding("representation-without-format", at, message)
        return
    for role in _ROLE_TYPES:
        name = getattr(entry.representation.fields, role)
        place, uses = (*at, "fields", role), f"takes its image `{role}` from `{name}`"
        field = fields.get(name)
        if field is None:
            message = f"{uses}, which is not a top-level field of the {source}"
            yield Finding("image-field-missing", place, message, did_you_mean(name, fields))
        elif field.optional:
            yield Finding("image-field-optional", place, f"{uses}, which is `$optional`")
        elif not can_play(role, field.type):
            message = f"{uses}, which is {describe(field.type)}, not {_ROLE_TYPES[role]}"
            yield Finding("image-field-type", place, message)
    depths = entry.representation.depth_range
    if depths and depths.far < _FEWEST_DEPTH_LEVELS:
        message = f"has `far` {depths.far}, which looks like metres and would show only black"
        hint = "use the unit of the frame's samples, which is usually millimetres"
        place = (*at, "depth_range", "far")
        yield Finding("depth-range-unit", place, message, hint, severity="warning")


def can_play(role: str, kind: FieldType) -> bool:
    if role == "data":
        return isinstance(kind, Bytes)
    tokens = ("string",) if role == "encoding" else ("u8", "u16", "u32")
    return isinstance(kind, Primitive) and kind.token in tokens


def describe(kind: FieldType) -> str:
    match kind:
        case Primitive(token):
            return f"`{token}`"
        case Bytes():
            return "`bytes`"
        case Array():
            return "an array"
        case Object():
            return "an object"
