"""The latest policy-approved snapshot of a topic.

A message passes the rate gate on the thread that received it, before it is copied or decoded.
It is rendered once on a worker thread, and only the newest message waits for that worker.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from peppy_mapping import Resource, from_json
from peppy_schema import Message, Object, TopicEntry
from peppy_wire import MAX_PAYLOAD_BYTES, BadMessage

from ._jsonrpc import INTERNAL_ERROR, RpcError, encode
from ._rendering import Renderer
from ._results import ToolResult
from ._seams import Bridge, Clock

logger = logging.getLogger("peppy.server")

MIME_TYPE = "application/json"

_START_SECS = 2
_LOG_INTERVAL_NS = 60 * 10**9

_Read = Callable[[], Message]


class Snapshot(NamedTuple):
    contents: msgspec.Raw
    """Of a `resources/read`."""
    result: ToolResult
    """Of a tool that reads the topic."""


class Snapshots:
    def __init__(
        self, resource: Resource, bridge: Bridge, clock: Clock, on_change: Callable[[str], None]
    ) -> None:
        self.name, self._uri, self._entry = resource.entry.name, resource.uri, resource.entry
        self._bridge, self._clock, self._on_change = bridge, clock, on_change
        self._loop = asyncio.get_running_loop()
        self._renderer = Renderer(resource.entry, resource.topic.message)
        self.to_request = from_json(Object())  # A tool that reads the topic takes no arguments.
        self._interval_ns = 1e9 / self._entry.max_hz
        self._admitted_at: int | None = None
        self._waiting: tuple[int, _Read] | None = None
        self._rendering: asyncio.Task[None] | None = None
        self._latest: tuple[int, Snapshot] | None = None
        self._heard, self._started_by = asyncio.Event(), self._loop.time() + _START_SECS
        self._received = self._accepted = self._dropped = 0
        self._drop_reason = ""
        self._logged_at: int | None = None
        bridge.subscribe(resource.entry.member, self.offer, _max_payload(resource.entry))

    def read(self) -> tuple[Snapshot, int]:
        """The snapshot, and for how many more ms it is fresh. Raises `RpcError`."""
        if self._latest is None:
            state = "unavailable: no snapshot has been accepted yet"
        else:
            admitted_at, snapshot = self._latest
            age, max_age = (self._clock.now_ns() - admitted_at) // 10**6, self._entry.max_age_ms
            if age <= max_age:
                return snapshot, max_age - age
            state = f"stale: its snapshot is {age} ms old and `max_age_ms` is {max_age}"
        if problem := self._bridge.problem():
            state += f"; {problem}"
        if self._dropped:
            state += f"; the last message was dropped ({self._dropped} in a row): "
            state += self._drop_reason
        raise RpcError(INTERNAL_ERROR, f"{self._uri} is {state}", {"uri": self._uri})

    def status(self) -> dict[str, Any]:
        """For someone who asks why nothing arrives. Two of these give the rates."""
        now = self._clock.now_ns()
        return {
            "age_ms": self._latest and (now - self._latest[0]) // 10**6,
            "max_age_ms": self._entry.max_age_ms,
            "max_hz": self._entry.max_hz,
            "received": self._received,
            "accepted": self._accepted,
            "dropped_in_a_row": self._dropped,
            "drop_reason": self._drop_reason if self._dropped else None,
            "problem": self._bridge.problem(),
        }

    async def call(self) -> ToolResult:
        """A host may call as soon as it has started us, so the first message gets a moment."""
        if not self._heard.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._started_by):
                    await self._heard.wait()
        try:
            return self.read()[0].result
        except RpcError as error:
            return ToolResult(str(error), "stale" if self._latest else "unavailable")

    def offer(self, read: _Read) -> None:
        """Take a message from any thread."""
        now = self._clock.now_ns()
        self._received += 1
        if self._admitted_at is None or now - self._admitted_at >= self._interval_ns:
            self._admitted_at = now
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._admit, now, read)

    def _admit(self, admitted_at: int, read: _Read) -> None:
        self._waiting = admitted_at, read
        if self._rendering is None or self._rendering.done():
            self._rendering = self._loop.create_task(self._render_waiting())

    async def _render_waiting(self) -> None:
        while self._waiting:
            (admitted_at, read), self._waiting = self._waiting, None
            try:
                snapshot = await self._loop.run_in_executor(None, self._render, read)
            except (BadMessage, ValueError) as error:
                self._drop(str(error))
            else:
                self._latest, self._dropped = (admitted_at, snapshot), 0
                self._accepted += 1
                self._on_change(self._uri)
            self._heard.set()

    def _drop(self, reason: str) -> None:
        self._dropped, self._drop_reason = self._dropped + 1, reason
        now = self._clock.now_ns()
        if self._logged_at is None or now - self._logged_at >= _LOG_INTERVAL_NS:
            self._logged_at = now
            logger.warning("dropped a message for %s: %s", self._uri, reason)

    def _render(self, read: _Read) -> Snapshot:
        text, result = self._renderer.render(read())
        content = {"uri": self._uri, "mimeType": MIME_TYPE, "text": text}
        return Snapshot(msgspec.Raw(encode([content])), result)


def _max_payload(entry: TopicEntry) -> int:
    """Above this no message could fit its cap, so none is worth decoding."""
    if entry.representation and entry.representation.image != "raw":
        return MAX_PAYLOAD_BYTES
    # An empty string takes 16 bytes on the wire and 3 in JSON, and nothing shrinks more.
    return min(8 * (entry.max_result_bytes or MAX_PAYLOAD_BYTES) + 2**20, MAX_PAYLOAD_BYTES)
