"""How many samples each key had, for a listing."""

from collections import Counter
from typing import Any

from ._ros_keys import shown

_MAX_KEYS = 20_000
_MAX_CHARACTERS = 2**23


class KeyCounts:
    def __init__(self) -> None:
        self.overflowed = False
        self._samples: dict[str, int] = {}
        self._characters = 0

    def add(self, key: str, samples: int) -> None:
        if key in self._samples:
            self._samples[key] += samples
        elif len(self._samples) < _MAX_KEYS and self._characters < _MAX_CHARACTERS:
            self._samples[key] = samples
            self._characters += len(key)
        else:
            self.overflowed = True

    def entries(self) -> list[dict[str, Any]]:
        """Sorted, and with the keys that differ only in a type hash as one."""
        merged: Counter[tuple[Any, ...]] = Counter()
        for key, number in self._samples.copy().items():  # Zenoh's thread may still add one.
            merged[*shown(key).values()] += number
        return [
            {"key": key, "ros_type": kind, "samples": merged[key, kind]}
            for key, kind in sorted(merged, key=lambda entry: (entry[0], entry[1] or ""))
        ]
