"""A sample or a reply as an entry of an answer."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from ._answer import size_of
from ._inbox import Arrival
from ._ros_keys import ros_key, shown
from ._settings import Settings
from ._values import Cutter, TooMany, preview

if TYPE_CHECKING:
    from ._ros_types import RosTypes

_MAX_JSON_BYTES = 8 * 2**20  # Parsed, JSON can take thirty times its size.
_MIN_LINE_BYTES = 8


class Records:
    """For one call. `note` is told why a payload could not be decoded."""

    def __init__(self, settings: Settings, note: Callable[[str], None]) -> None:
        self._settings, self._note = settings, note
        self._decoder = settings.new_decoder() if settings.new_decoder else None

    def record(self, arrival: Arrival) -> dict[str, Any]:
        key, deleted, payload = arrival
        if key is None:
            return {"error": self._fitted(payload.decode(errors="replace"), payload)}
        value = None if deleted else self._fitted(self._decoded(key, payload), payload)
        return {**shown(key), "kind": "Delete" if deleted else "Put", "value": value}

    def _decoded(self, key: str, payload: bytes) -> object:
        ros = ros_key(key)
        try:
            if ros:
                return self._ros_types.decode(ros, payload)
            if self._decoder and (message := self._decoder(key, payload)) is not None:
                return message
        except ValueError as error:
            self._note(f"`{ros.topic if ros else key}` cannot be decoded: {error}")
            named = {"_ros_type": ros.type} if ros else {}
            return {**named, "_undecoded": True, **preview(payload)}
        return _plain(payload)

    def _fitted(self, value: object, payload: bytes) -> Any:
        """Within a quarter of an answer. Arrays inside arrays may have to be cut further."""
        items, room = self._settings.max_items, self._settings.max_answer_bytes // 4
        while items:
            with suppress(TooMany):
                if size_of(cut := Cutter(items, room // _MIN_LINE_BYTES).cut(value)) <= room:
                    return cut
            items //= 4
        return {"_cut": True, **preview(payload)}

    @cached_property
    def _ros_types(self) -> "RosTypes":
        from ._ros_types import RosTypes

        return RosTypes(self._settings.msg_dirs, self._note)


def _plain(payload: bytes) -> object:
    if len(payload) <= _MAX_JSON_BYTES:
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(payload)
    # Packed numbers are often valid UTF-8, but text has a NUL only as C's terminator.
    if payload.find(0, 0, -1) < 0:
        with suppress(UnicodeDecodeError):
            return payload.decode()
    return {"_binary": True, **preview(payload)}
