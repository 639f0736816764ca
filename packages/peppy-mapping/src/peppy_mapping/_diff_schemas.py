"""How a published schema changed: for one who sends its values, and for one who receives them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from peppy_schema import (
    FLOAT_MAX,
    INTEGER_RANGES,
    Array,
    Bytes,
    FieldType,
    Object,
    Pointer,
    Primitive,
)

from ._change import NUMBER, Change, Pair
from ._json_schema import DECIMAL_PATTERNS

_EXACT = "x-exact-type"
_TYPE_KEYS = ("type", "format", "contentEncoding", "pattern", _EXACT)
_DECIMALS = {pattern: token for token, pattern in DECIMAL_PATTERNS.items()}

# The value of each bound that bounds nothing.
_BOUNDS = {
    "minimum": -inf,
    "maximum": inf,
    "minItems": 0,
    "maxItems": inf,
    "minLength": 0,
    "maxLength": inf,
}


def with_exact_types(schema: dict[str, Any], kind: FieldType) -> dict[str, Any]:
    """A copy that also tells apart the types which share a schema, but not their values."""
    match kind:
        case Primitive(token) if token in FLOAT_MAX:
            return schema | {_EXACT: f"`{token}`"}
        case Bytes(int(length)):
            return schema | {_EXACT: f"{length} bytes"}
        case Array(items):
            return schema | {"items": with_exact_types(schema["items"], items)}
        case Object(fields):
            inner = {f.name: with_exact_types(schema["properties"][f.name], f.type) for f in fields}
            return schema | {"properties": inner}
    return schema


def is_bounded(schema: Any) -> bool:
    """Whether it is that of a format with a static maximum size."""
    match schema:
        case {"type": "object", "properties": dict(fields)}:
            return all(map(is_bounded, fields.values()))
        case {"type": "array", "maxItems": _, "items": items}:
            return is_bounded(items)
        case {"type": "string"}:
            return not schema.keys().isdisjoint(("maxLength", "format", "pattern"))
        case {"type": "boolean" | "integer" | "number"}:
            return True
    return False


@dataclass(frozen=True, slots=True)
class SchemaDiff:
    """Compares one schema of an entry."""

    entry: str
    role: str
    """`input`, or a word for what a client receives."""
    blind: bool
    """Whether the contract changed, and the exact types of a side are not known."""

    def changes(self, old: Any, new: Any, at: Pointer, path: str = "") -> Iterator[Change]:
        named = f"{self.role} `{path}`" if path else f"the {self.role}"
        pair = Pair(old, new, at, f"{named} of {self.entry}")
        yield from pair.reworded("description")
        was, now = zip(*(pair.take(key, str) for key in _TYPE_KEYS), strict=True)
        # With an exact type on one side alone, a length of bytes came or went, which is a bound.
        if was[:-1] != now[:-1] or (was != now and was[-1] and now[-1]):
            words = f"changes from {_describe(*was)} to {_describe(*now)}"
            yield Change("breaks-type", *pair.says("type", words))
            if self.role == "input" and _is_number(old) and _is_number(new):
                ranges = Pair(_with_range(old), _with_range(new), at, pair.subject)
                yield from (c for c in self._bounds(ranges) if c.effect == "widens")
            return
        yield from self._bounds(pair)
        yield from self._fields(pair, path)
        if (items := pair.take("items", dict, default={})) != ({}, {}):
            yield from self.changes(*items, (*at, "items"), f"{path}[]")
        if self.blind and old.get("minLength") and old.get("minLength") == new.get("minLength"):
            words = "may have another length, which a saved catalog gives only to within 3 bytes"
            yield Change("unknown-change", *pair.says("minLength", words), "compare the exposures")
        yield from pair.unread()

    def _bounds(self, pair: Pair) -> Iterator[Change]:
        for key, unbounded in _BOUNDS.items():
            old, new = pair.take(key, *NUMBER)
            was, now = (unbounded if bound is None else bound for bound in (old, new))
            if was == now:
                continue
            place = pair.moved(key, old, new)
            if self.role != "input":  # Nothing but its type bounds such a value.
                yield Change("breaks-type", *place)
            elif (now > was) == key.startswith("max"):
                yield Change("widens-input", *place)
            else:
                yield Change("breaks-input", *place)

    def _fields(self, pair: Pair, path: str) -> Iterator[Change]:
        fields = pair.inner("properties")
        was_required, is_required = _required(pair)
        for name in {**fields.old, **fields.new}:
            old, new = fields.take(name, dict)
            if old is new is None:
                continue
            at, inner = (*fields.at, name), f"{path}.{name}" if path else name
            subject = f"{self.role} `{inner}` of {self.entry}"
            was = None if old is None else "required" if name in was_required else "optional"
            now = None if new is None else "required" if name in is_required else "optional"
            if was != now:
                judge = _sent if self.role == "input" else _received
                yield from judge(at, subject, was, now)
            if was and now:
                yield from self.changes(old, new, at, inner)


def _required(pair: Pair) -> tuple[set[str], set[str]]:
    """Left unread if it lists what is not a field."""
    for side in (pair.old, pair.new):
        match side.get("required", []), side.get("properties", {}):
            case list(names), dict(fields) if all(type(n) is str and n in fields for n in names):
                continue
        return set(), set()
    old, new = pair.take("required", list, default=[])
    return set(old), set(new)


def _sent(at: Pointer, subject: str, was: str | None, now: str | None) -> Iterator[Change]:
    if now is None:
        yield Change("breaks-input", at, f"{subject} is gone, and a call that sends it is refused")
    elif was is None:
        yield Change("widens-input", at, f"{subject} is new")
    elif now == "optional":
        yield Change("widens-input", at, f"{subject} may now be left out")
    if now == "required":
        yield Change("breaks-input", at, f"{subject} is now required")


def _received(at: Pointer, subject: str, was: str | None, now: str | None) -> Iterator[Change]:
    if now is None:
        yield Change("breaks-output", at, f"{subject} is gone")
    elif was is None:
        yield Change("widens-output", at, f"{subject} is new")
    elif now == "optional":
        yield Change("breaks-output", at, f"{subject} may now be absent")
    else:
        yield Change("harmless-output", at, f"{subject} is now always present")


def _describe(kind: str | None, form: str, encoding: str, pattern: str, exact: str) -> str:
    if pattern in _DECIMALS:
        return f"`{_DECIMALS[pattern]}`"
    return exact or " ".join(filter(None, (form, encoding, pattern, kind))) or "anything"


def _is_number(schema: dict[str, Any]) -> bool:
    return schema.get("type") in ("integer", "number") or str(schema.get("pattern")) in _DECIMALS


def _with_range(schema: dict[str, Any]) -> dict[str, Any]:
    """A decimal string has bounds too, which its schema does not give."""
    if token := _DECIMALS.get(str(schema.get("pattern"))):
        return dict(zip(("minimum", "maximum"), INTEGER_RANGES[token], strict=True))
    return schema
