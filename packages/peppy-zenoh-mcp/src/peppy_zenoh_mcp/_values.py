"""A decoded payload as JSON of a bounded size, in which every number survives."""

import math
from itertools import islice
from typing import Any

CHARACTERS_PER_ITEM = 256

_HEX_BYTES = 48
_MIN_FIELDS = 64
_MAX_DEPTH = 32
_MAX_EXACT = 2**53 - 1  # A reader that holds numbers as doubles would round a larger one.


def preview(payload: Any) -> dict[str, Any]:
    return {"_bytes": len(payload), "_hex": bytes(payload[:_HEX_BYTES]).hex()}


class TooMany(Exception):
    pass


class Cutter:
    """Cuts arrays to `items`. Raises `TooMany` once it has met more than `values` values."""

    def __init__(self, items: int, values: int) -> None:
        self._items, self._values = items, values

    def cut(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is float:
            if math.isfinite(value):
                return value
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        if kind is int:
            return value if abs(value) <= _MAX_EXACT else str(value)
        if kind is str:
            limit = self._items * CHARACTERS_PER_ITEM
            return value if len(value) <= limit else _start(value, _text=value[:limit])
        if kind is bool or value is None:
            return value
        if depth >= _MAX_DEPTH:
            return {"_cut": True}
        return (self._object if kind is dict else self._array)(value, depth + 1)

    def _object(self, value: dict[str, Any], depth: int) -> Any:
        limit = self._take(min(len(value), max(self._items, _MIN_FIELDS)))
        fields = {name: self.cut(field, depth) for name, field in islice(value.items(), limit)}
        return fields if limit == len(value) else _start(value, _items=fields)

    def _array(self, value: Any, depth: int) -> Any:
        """A list, `bytes` or a NumPy array."""
        is_bytes = type(value) is bytes or getattr(value, "dtype", None) == "uint8"
        if is_bytes and len(value) > self._items:
            return {"_cut": True, **preview(value)}
        first = value[: self._take(min(len(value), self._items))]
        first = first.tolist() if hasattr(first, "tolist") else first
        items = [self.cut(item, depth) for item in first]
        return items if len(items) == len(value) else _start(value, _items=items)

    def _take(self, count: int) -> int:
        self._values -= count
        if self._values < 0:
            raise TooMany
        return count


def _start(whole: Any, **start: Any) -> dict[str, Any]:
    return {"_cut": True, "_length": len(whole), **start}
