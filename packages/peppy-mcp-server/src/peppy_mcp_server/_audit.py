"""What happened on one endpoint: an event for each step of a call, and the record of calls."""

import time
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

from peppy_mapping import Catalog, format_time, from_json
from peppy_schema import Object

from ._calls import Caller, Origin
from ._jsonrpc import encode
from ._results import ToolResult
from ._seams import Clock
from ._summary import shortened, summary

Event = dict[str, Any]

_TURNED_AWAY_PER_SECOND = 5


class Record:
    """The tool of `call_record`."""

    def __init__(self, keep: int) -> None:
        self.calls: deque[Event] = deque(maxlen=keep)
        self.to_request = from_json(Object())

    async def call(self) -> ToolResult:
        return ToolResult(encode({"calls": list(self.calls)}).decode())


class Audit:
    def __init__(self, catalog: Catalog, clock: Clock, sink: Callable[[Event], None] | None):
        self.endpoint, self.clock, self.sink = catalog.path, clock, sink
        self.numbers = count(1)
        self.record = Record(catalog.call_record.keep if catalog.call_record else 0)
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
        Trail(self, Caller("full", origin), None, None).refused(outcome, detail)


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
        if self._audit.record.calls.maxlen:
            self._entry = self._describe(self._caller) | {"outcome": "working"}
            self._audit.record.calls.appendleft(self._entry)

    def note(self, event: str, outcome: str, detail: str = "", by: Caller | None = None) -> None:
        if not (self._audit.sink or self._entry):
            self._arguments = None  # A task keeps its trail.
            return
        ending = {"outcome": outcome, "duration_ms": self._duration_ms()}
        ending |= {"detail": shortened(detail)} if detail else {}
        if self._entry:
            self._entry |= ending
        if self._audit.sink:
            caller = by or self._caller
            where = {"endpoint": self._audit.endpoint, "transport": caller.origin.transport}
            step = {"event": event, **where, "address": caller.origin.address}
            self._audit.sink({"time": None, **step, **self._describe(caller), **ending})

    def refused(self, outcome: str, reason: object = "") -> None:
        self.note("refusal", outcome, str(reason))

    def answered(self, result: ToolResult) -> None:
        self.note(
            "call", result.error_code or "completed", result.text if result.error_code else ""
        )

    def _describe(self, caller: Caller) -> Event:
        if not self._summarised:
            self._arguments, self._summarised = summary(self._arguments), True
        return {
            "time": format_time(time.time_ns()),
            "client": caller.client,
            "call": self._number,
            "tool": self.tool and shortened(self.tool),
            "arguments": self._arguments,
        }

    def _duration_ms(self) -> float:
        return round((self._audit.clock.now_ns() - self._began_ns) / 1e6, 3)
