"""Made-up values for any message format, guessed from the types and names of its fields."""

import math
import re
import time
import zlib
from itertools import cycle, islice
from typing import Any

from peppy_schema import (
    INTEGER_RANGES,
    Array,
    Bytes,
    FieldType,
    Message,
    MessageFormat,
    Object,
    Primitive,
)

WIDTH, HEIGHT, FPS = 640, 480, 10

_CONSTANTS = {"width": WIDTH, "height": HEIGHT, "frames_per_second": FPS, "fps": FPS}
_TEXTS = {"encoding": "rgb8", "message": "ok"}
_TROUBLE = re.compile("error|fail|fault|discard|abort|reject|cancel|stale|collision|stop")
_FRACTION = re.compile("progress|fraction")


def plausible(message_format: MessageFormat, step: int = 1, done: float = 1) -> Message:
    """A message in which counters stand at `step`, and progress at `done` of the whole."""
    message: Message = _value(message_format, "", step, done)
    return message


def shortened(kind: FieldType, value: Any) -> Any:
    """The value without its optional fields, and with all of variable length made empty."""
    match kind:
        case Object(fields):
            return {f.name: shortened(f.type, value[f.name]) for f in fields if not f.optional}
        case Array(_, None) | Bytes(None) | Primitive("string"):
            return value[:0]
    return value


def echo(request_format: MessageFormat, request: Message, reply_format: MessageFormat) -> Message:
    """The fields of a reply that repeat the request: `value` as `current_value`, and the like."""
    echoed = {}
    for field in reply_format.fields:
        for asked in request_format.fields:
            named = f"_{field.name}".endswith(f"_{asked.name}")
            applied = field.name == "applied" and len(request_format.fields) == 1
            if (named or applied) and field.type == asked.type and asked.name in request:
                echoed[field.name] = request[asked.name]
    return echoed


def _value(kind: FieldType, name: str, step: int, done: float, depth: int = 0) -> Any:
    match kind:
        case Object(fields):
            return {
                field.name: _value(field.type, field.name, step, done, depth)
                for field in fields
                if not (field.optional and _TROUBLE.search(field.name))
            }
        case Array(items, length):
            # Only outer arrays get several items, or nesting would multiply them without end.
            count = length if length is not None else 3 if depth < 2 else 1
            run = [
                _value(items, f"{name} {i}", step, done, depth + 1) for i in range(min(count, 16))
            ]
            return list(islice(cycle(run), count))
        case Bytes(length):
            return bytes(4 if length is None else length)
        case Primitive("bool"):
            return not _TROUBLE.search(name)
        case Primitive("string"):
            if name.endswith("_json"):
                return "{}"
            return "" if _TROUBLE.search(name) else _TEXTS.get(name, f"mock {name}")
        case Primitive("time"):
            return time.time_ns()
        case Primitive(token):
            number = _number(name, step, done, token in INTEGER_RANGES)
            return min(int(number), INTEGER_RANGES[token][1]) if token in INTEGER_RANGES else number


def _number(name: str, step: int, done: float, integer: bool) -> float:
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    if "percent" in name:
        return 100 * done
    if _TROUBLE.search(name):
        return 0
    if integer:
        return step
    if _FRACTION.search(name):
        return done
    return round(0.5 + 0.4 * math.sin(step / FPS + zlib.crc32(name.encode())), 4)
