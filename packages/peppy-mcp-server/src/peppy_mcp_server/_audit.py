"""What happened on one endpoint: an event for each step of a call, and the record of calls."""

import time
from collections import deque
from collections.abc import Callable
from itertools import count, islice
from typing import Any

from peppy_mapping import Catalog, format_time, from_json
from peppy_schema import Object

from ._calls import Caller, Origin
from ._jsonrpc import encode
from ._results import ToolResult
from ._seams import Clock

Event = dict[str, Any]

_TURNED_AWAY_PER_SECOND = 5
_MAX_TEXT = 256
_MAX_ITEMS = 32
_MAX_DEPTH = 8
_SUMMARY_CHARACTERS = 4096


class Audit:
    def __init__(self, catalog: Catalog, clock: Clock, sink: Callable[[Event], None] | None):
        self.endpoint, self.clock, self.sink = catalog.path, clock, sink
        self.numbers = count(1)
        self.record: deque[Event] = deque(
            maxlen=catalog.call_record.keep if catalog.call_record else 0
        )
        self.to_request = from_json(Object())
        self._second, self._room, self._untold = -1, 0, 0

    def turned_away(self, origin: Origin, outcome: str, detail: str) -> None:
        """Any web page can cause these, and must not push the history out of the log with them."""
        if (second := self.clock.now_ns() // 10**9) != self._second:
            self._second, self._room = second, _TURNED_AWAY_PER_SECOND
        if not self._room:
            self._untold += 1
            return
        detail += f" (and {self._untold} earlier refusals with no event)" if self._untold else ""
        self._room, self._untold = self._room - 1, 0
        Trail(self, Caller("full", origin), None, None).note("refusal", outcome, detail)

    async def call(self) -> ToolResult:
        """The tool of `call_record`."""
        return ToolResult(encode({"calls": list(self.record)}).decode())


class Trail:
    """The events of one call. A task id would let its reader confirm, so a number links them."""

    def __init__(self, audit: Audit, caller: Caller, tool: str | None, arguments: Any) -> None:
        self.tool = tool
        self._audit, self._caller, self._arguments = audit, caller, arguments
        self._began_ns = audit.clock.now_ns()
        self._number = next(audit.numbers)
        self._summarised = False
        self._entry: Event = {}

    def put_on_record(self) -> None:
        """For a call that may change something, once nothing refuses it."""
        if self._audit.record.maxlen:
            self._entry = self._describe(self._caller) | {"outcome": "working"}
            self._audit.record.appendleft(self._entry)

    def note(self, event: str, outcome: str, detail: str = "", by: Caller | None = None) -> None:
        if not (self._audit.sink or self._entry):
            self._arguments = None  # A task keeps its trail.
            return
        ending = {"outcome": outcome, "duration_ms": self._duration_ms()}
        ending |= {"detail": _shortened(detail)} if detail else {}
        if self._entry:
            self._entry |= ending
        if self._audit.sink:
            caller = by or self._caller
            where = {"endpoint": self._audit.endpoint, "transport": caller.origin.transport}
            step = {"event": event, **where, "address": caller.origin.address}
            self._audit.sink({"time": None, **step, **self._describe(caller), **ending})

    def _describe(self, caller: Caller) -> Event:
        if not self._summarised:
            self._arguments, self._summarised = summary(self._arguments), True
        return {
            "time": format_time(time.time_ns()),
            "client": caller.client,
            "call": self._number,
            "tool": self.tool and _shortened(self.tool),
            "arguments": self._arguments,
        }

    def _duration_ms(self) -> float:
        return round((self._audit.clock.now_ns() - self._began_ns) / 1e6, 3)


def summary(value: Any) -> Any:
    """A JSON value of bounded size, in which `...` says what is left out."""
    room = _SUMMARY_CHARACTERS

    def cut(value: Any, depth: int) -> Any:
        nonlocal room
        if type(value) is not dict and type(value) is not list:
            value = _shortened(value) if type(value) is str else value
            room -= len(str(value)) + 1
            return value
        room -= 2
        kept = []
        for item in islice(value, _MAX_ITEMS if depth < _MAX_DEPTH else 0):
            if room <= 0 and depth:  # Every argument shows, at least in outline.
                break
            kept.append(
                (cut(item, depth + 1), cut(value[item], depth + 1) if type(value) is dict else None)
            )
        more = len(value) - len(kept)
        if type(value) is dict:
            return dict(kept) | ({"...": f"{more} more"} if more else {})
        return [item for item, _ in kept] + ([f"... {more} more"] if more else [])

    return cut(value, 0)


def _shortened(text: str) -> str:
    return (
        text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT // 2]}... ({len(text)} characters)"
    )
