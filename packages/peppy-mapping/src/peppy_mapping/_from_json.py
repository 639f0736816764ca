"""JSON values to native messages. This is the one check on what a client sends.

It refuses all that the published schema refuses, and also what a schema cannot say: the range of
64-bit integers and `f32`, and the form of base64 and times. Converters are built once per format.
"""

import binascii
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from peppy_schema import (
    FLOAT_MAX,
    INTEGER_RANGES,
    Array,
    Bounds,
    Bytes,
    FieldType,
    Message,
    MessageFormat,
    Object,
    Primitive,
)

from ._json_schema import DECIMAL_PATTERNS, base64_length
from ._time import parse_time

# Keeps the answer to a huge array of bad items small.
_MAX_ISSUES = 100

_Convert = Callable[[Any], Any]


@dataclass(frozen=True, slots=True)
class Issue:
    pointer: str
    """A JSON Pointer to the value."""
    message: str

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}" if self.pointer else self.message


class InvalidValue(ValueError):
    """A JSON value does not fit its message format. `issues` holds the first 100 problems."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = tuple(islice(issues, _MAX_ISSUES))

    def __str__(self) -> str:
        cut = len(self.issues) == _MAX_ISSUES
        note = f"\n(the list stops at {_MAX_ISSUES} problems)" if cut else ""
        return "\n".join(map(str, self.issues)) + note


def from_json(
    message_format: MessageFormat, restrict: Mapping[str, Bounds] | None = None
) -> Callable[[Any], Message]:
    """A function from a decoded JSON value to a message, which raises `InvalidValue`."""
    return _object(message_format, restrict or {})


def _converter(kind: FieldType, bounds: Bounds) -> _Convert:
    match kind:
        case Object():
            return _object(kind, {})
        case Array(items, length):
            return _array(_converter(items, Bounds()), length)
        case Bytes(length):
            return _bytes(length)
        case Primitive("bool"):
            return _exactly(bool, "true or false")
        case Primitive("string"):
            return _exactly(str, "a string")
        case Primitive("time"):
            return _time
        case Primitive(token):
            return _decimal(token) if token in DECIMAL_PATTERNS else _number(token, bounds)


def _object(kind: Object, restrict: Mapping[str, Bounds]) -> _Convert:
    converters = {f.name: _converter(f.type, restrict.get(f.name, Bounds())) for f in kind.fields}
    required = [field.name for field in kind.fields if not field.optional]

    def convert(value: Any) -> Message:
        if type(value) is not dict:
            raise _must_be("an object", value)
        message, issues = {}, []
        for name, item in value.items():
            if name not in converters:
                issues.append(Issue(_step(name), "is not a known field"))
            else:
                try:
                    message[name] = converters[name](item)
                except InvalidValue as error:
                    issues += _under(name, error)
            if len(issues) >= _MAX_ISSUES:
                break
        if len(message) < len(converters):
            issues += (Issue(_step(name), "is required") for name in required if name not in value)
        if issues:
            raise InvalidValue(issues)
        return message

    return convert


def _array(convert_item: _Convert, length: int | None) -> _Convert:
    def convert(value: Any) -> list[Any]:
        if type(value) is not list:
            raise _must_be("an array", value)
        items, issues = [], []
        if length is not None and len(value) != length:
            issues.append(Issue("", f"must have {length} items, not {len(value)}"))
        for index, item in enumerate(value):
            try:
                items.append(convert_item(item))
            except InvalidValue as error:
                issues += _under(str(index), error)
                if len(issues) >= _MAX_ISSUES:
                    break
        if issues:
            raise InvalidValue(issues)
        return items

    return convert


def _number(token: str, bounds: Bounds) -> _Convert:
    integer = token in INTEGER_RANGES
    least, most = INTEGER_RANGES[token] if integer else (-FLOAT_MAX[token], FLOAT_MAX[token])
    low = least if bounds.min is None else max(least, bounds.min)
    high = most if bounds.max is None else min(most, bounds.max)
    expected = f"{'an integer' if integer else 'a number'} from {low} to {high}"
    if (low, high) == (-sys.float_info.max, sys.float_info.max):
        expected = "a finite number"

    def convert(value: Any) -> float:
        # `type` keeps `true` out, and NaN fails every comparison.
        if (type(value) is float or type(value) is int) and low <= value <= high:
            if not integer:
                return float(value)
            if value % 1 == 0:  # JSON Schema counts 2.0 as an integer.
                return int(value)
        raise _must_be(expected, value)

    return convert


def _decimal(token: str) -> _Convert:
    low, high = INTEGER_RANGES[token]
    canonical = re.compile(DECIMAL_PATTERNS[token]).fullmatch

    def convert(value: Any) -> int:
        if type(value) is str and len(value) <= 20 and canonical(value):
            number = int(value)
            if low <= number <= high:
                return number
        raise _must_be(f'a decimal string from "{low}" to "{high}"', value)

    return convert


def _bytes(length: int | None) -> _Convert:
    def convert(value: Any) -> bytes:
        try:
            data = binascii.a2b_base64(value, strict_mode=True) if type(value) is str else None
        except ValueError:
            data = None
        # Strict mode lets surplus padding through before Python 3.13.
        if data is None or len(value) != base64_length(len(data)):
            raise _must_be("base64 in the standard alphabet, with padding", value)
        if length is not None and len(data) != length:
            raise InvalidValue([Issue("", f"must hold {length} bytes, not {len(data)}")])
        return data

    return convert


def _time(value: Any) -> int:
    try:
        return parse_time(value if type(value) is str else "")
    except ValueError as expected:
        raise _must_be(str(expected), value) from None


def _exactly(python_type: type, expected: str) -> _Convert:
    def convert(value: Any) -> Any:
        if type(value) is not python_type:
            raise _must_be(expected, value)
        return value

    return convert


def _must_be(expected: str, value: Any) -> InvalidValue:
    if isinstance(value, dict | list):
        shown = "an object" if isinstance(value, dict) else "an array"
    else:
        shown = json.dumps(value, ensure_ascii=False, default=repr)
    shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
    return InvalidValue([Issue("", f"must be {expected}, not {shown}")])


def _step(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")


def _under(name: str, error: InvalidValue) -> list[Issue]:
    return [Issue(_step(name) + issue.pointer, issue.message) for issue in error.issues]
