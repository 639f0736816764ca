"""A client's JSON at a size that a log can hold, in which `...` says what is left out."""

from itertools import islice
from typing import Any

_MAX_TEXT = 256
_MAX_ITEMS = 32
_MAX_DEPTH = 8
_MAX_CHARACTERS = 4096


def shortened(text: str) -> str:
    if len(text) <= _MAX_TEXT:
        return text
    return f"{text[: _MAX_TEXT // 2]}... ({len(text)} characters)"


def summary(value: Any) -> Any:
    room = _MAX_CHARACTERS

    def cut(value: Any, depth: int) -> Any:
        nonlocal room
        if type(value) is not dict and type(value) is not list:
            value = shortened(value) if type(value) is str else value
            room -= len(str(value)) + 1
            return value
        room -= 2
        # Read lazily, as the room runs out. Each argument shows, at least in outline.
        first = islice(value, _MAX_ITEMS if depth < _MAX_DEPTH else 0)
        shown = (item for item in first if room > 0 or depth == 0)
        if type(value) is list:
            items = [cut(item, depth + 1) for item in shown]
            return items + ([f"... {more} more"] if (more := len(value) - len(items)) else [])
        fields = {cut(key, depth): cut(value[key], depth + 1) for key in shown}
        return fields | ({"...": f"{more} more"} if (more := len(value) - len(fields)) else {})

    return cut(value, 0)
