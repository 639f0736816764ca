"""Holds an instance's arguments, and a node's defaults, to the node's parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

from peppy_schema import (
    FLOAT_MAX,
    INTEGER_RANGES,
    Array,
    Bytes,
    FieldType,
    Finding,
    NodeManifest,
    Object,
    Pointer,
    Primitive,
    Review,
    did_you_mean,
    dotted,
    nearest,
    shown,
)

from ._members import listing

_OTHER_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "`true` or `false`"),
    "string": ((str,), "a string"),
    "time": ((str, int, float), "a time, as a string or a number"),
}


def wrong_defaults(node: NodeManifest) -> Iterator[Finding]:
    return _wrong_defaults(node.parameters, (), node.defaults)


def _wrong_defaults(
    kind: FieldType, path: Pointer, defaults: Mapping[Pointer, Any]
) -> Iterator[Finding]:
    if isinstance(kind, Object):
        for field in kind.fields:
            yield from _wrong_defaults(field.type, (*path, field.name), defaults)
    elif isinstance(kind, Array):
        yield from _wrong_defaults(kind.items, (*path, "$items"), defaults)
    elif path in defaults:
        at = ("execution", "parameters", *path, "$default")
        takes = isinstance(kind, Primitive) and kind.token != "time"
        expected = _expected(kind, defaults[path]) if takes else "absent for `bytes` and `time`"
        if expected:
            yield Finding("invalid-value", at, f"the default of {dotted(path)} must be {expected}")


class Arguments:
    """Fills in one instance's arguments, and adds what is wrong with them to the review."""

    def __init__(self, review: Review, node: NodeManifest, instance_id: str, at: Pointer) -> None:
        self._review, self._node, self._at = review, node, at
        self._of = f"of instance `{instance_id}`"

    def fill(self, kind: FieldType, value: Any, path: Pointer = ()) -> Any:
        """`None` stands in for a value that is wrong."""
        if expected := _expected(kind, value):
            message = f"argument {dotted(path)} {self._of} must be {expected}, not {shown(value)}"
            self._review.add([Finding("argument-type", (*self._at, *path), message)])
            return None
        match kind:
            case Object():
                return self._group(kind, value, path)
            case Array() | Bytes() if isinstance(value, list):
                items = kind.items if isinstance(kind, Array) else Primitive("u8")
                return [self.fill(items, item, (*path, i)) for i, item in enumerate(value)]
            case Primitive("f32" | "f64"):
                return float(value)
        return value

    def _group(self, group: Object, written: dict[str, Any], path: Pointer) -> dict[str, Any]:
        fields = group.by_name()
        absent = [name for name in fields if name not in written]
        misspelt = set()
        for name in written:
            if name not in fields and not self._review.is_over:
                misspelt.add(nearest(name, absent))
                message = (
                    f"argument {dotted((*path, name))} {self._of} is not a parameter of "
                    f"`{self._node.identity}` (parameters here: {listing(fields)})"
                )
                at, hint = (*self._at, *path, name), did_you_mean(name, absent)
                self._review.add([Finding("argument-unknown", at, message, hint, key=True)])
        filled = {}
        for name, field in fields.items():
            place = (*path, name)
            declared = tuple("$items" if isinstance(step, int) else step for step in place)
            if name in written:
                filled[name] = self.fill(field.type, written[name], place)
            elif name in misspelt:
                continue
            elif isinstance(field.type, Object):
                filled[name] = self._group(field.type, {}, place)
            elif declared in self._node.defaults:
                default = self._node.defaults[declared]
                if not _expected(field.type, default):  # A wrong one is told in the node.
                    filled[name] = self.fill(field.type, default, place)
            else:
                message = f"argument {dotted(place)} {self._of} is missing, and has no default"
                hint = f"give {_expected(field.type, None)}"
                self._review.add([Finding("argument-missing", (*self._at, *place), message, hint)])
        return filled


def _expected(kind: FieldType, value: Any) -> str | None:
    """What the value should be, if it is not. What it holds is not looked at."""
    match kind:
        case Object():
            fits, expected = isinstance(value, dict), "an object"
        case Bytes(None):
            fits, expected = isinstance(value, list | str), "a string or a list of bytes"
        case Array(_, length) | Bytes(length):
            fits = isinstance(value, list) and length in (None, len(value))
            expected = "a list" if length is None else f"a list of {length}"
        case Primitive(token) if token in INTEGER_RANGES:
            low, high = INTEGER_RANGES[token]
            fits = type(value) is int and low <= value <= high
            expected = f"an integer from {low} to {high}"
        case Primitive(token) if token in FLOAT_MAX:
            fits = type(value) in (int, float) and abs(value) <= FLOAT_MAX[token]
            expected = f"a number that fits `{token}`"
        case Primitive(token):
            types, expected = _OTHER_TYPES[token]
            fits = type(value) in types
    return None if fits else expected
