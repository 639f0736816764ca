"""Native messages to JSON values."""

from binascii import b2a_base64
from collections.abc import Callable
from math import isfinite, isnan
from typing import Any

from peppy_schema import Array, Bytes, FieldType, Message, MessageFormat, Object, Primitive

from ._json_schema import DECIMAL_PATTERNS
from ._time import format_time

_Convert = Callable[[Any], Any]


class NotFinite(ValueError):
    """A message holds NaN or an infinity, which no JSON number can carry."""


def to_json(
    message_format: MessageFormat, *, spell_non_finite: bool = False
) -> Callable[[Message], dict[str, Any]]:
    """A function from a message that fits the format to its JSON value.

    It raises `NotFinite`, unless `spell_non_finite` asks for the strings "NaN", "Infinity" and
    "-Infinity", and `ValueError` for a time outside the years 1 to 9999.
    """
    return _converter(message_format, _spelled if spell_non_finite else _finite)


def _converter(kind: FieldType, convert_float: _Convert) -> _Convert:
    match kind:
        case Object(fields):
            parts = [(f.name, _converter(f.type, convert_float), f.optional) for f in fields]
            return lambda message: {
                name: convert(message[name])
                for name, convert, optional in parts
                if not optional or message.get(name) is not None
            }
        case Array(Primitive("f32" | "f64")):
            # A finite sum proves every item finite, far faster than a call for each.
            return lambda items: list(items if isfinite(sum(items)) else map(convert_float, items))
        case Array(items):
            convert = _converter(items, convert_float)
            return list if convert is _unchanged else lambda items: list(map(convert, items))
        case Bytes():
            return lambda data: b2a_base64(data, newline=False).decode("ascii")
        case Primitive("f32" | "f64"):
            return convert_float
        case Primitive("time"):
            return format_time
        case Primitive(token):
            return str if token in DECIMAL_PATTERNS else _unchanged


def _unchanged(value: Any) -> Any:
    return value


def _spelled(number: float) -> float | str:
    if isfinite(number):
        return number
    return "NaN" if isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _finite(number: float) -> float:
    if not isfinite(number):
        raise NotFinite(f"{_spelled(number)} is not a JSON number")
    return number
