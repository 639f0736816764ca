"""The latest policy-approved snapshot of a topic.

A message passes the rate gate on the thread that received it, before it is copied or decoded.
It is rendered once on a worker thread, and only the newest message waits for that worker.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple

import msgspec

from peppy_mapping import Resource, to_json
from peppy_schema import Message
from peppy_wire import BadMessage

from ._images import Frame, jpegs
from ._jsonrpc import INTERNAL_ERROR, RpcError, encode
from ._seams import Clock

logger = logging.getLogger("peppy.server")

MIME_TYPE = "application/json"

_LOG_INTERVAL_NS = 60 * 10**9

_Read = Callable[[], Message]


class Snapshots:
    def __init__(self, resource: Resource, clock: Clock, on_change: Callable[[str], None]) -> None:
        self._uri, self._entry = resource.uri, resource.entry
        self._clock, self._on_change = clock, on_change
        self._loop = asyncio.get_running_loop()
        self._to_json = to_json(resource.topic.message, spell_non_finite=True)
        self._interval_ns = 1e9 / self._entry.max_hz
        self._admitted_at: int | None = None
        self._waiting: tuple[int, _Read] | None = None
        self._renderer: asyncio.Task[None] | None = None
        self._latest: tuple[int, msgspec.Raw] | None = None
        self._dropped = 0
        self._drop_reason = ""
        self._logged_at: int | None = None

    def read(self) -> tuple[msgspec.Raw, int]:
        """The encoded `contents` of a read, and for how many more ms they are fresh."""
        if self._latest is None:
            state = "unavailable: no snapshot has been accepted yet"
        else:
            admitted_at, contents = self._latest
            age, max_age = (self._clock.now_ns() - admitted_at) // 10**6, self._entry.max_age_ms
            if age <= max_age:
                return contents, max_age - age
            state = f"stale: its snapshot is {age} ms old and `max_age_ms` is {max_age}"
        if self._dropped:
            state += f"; the last message was dropped ({self._dropped} in a row): "
            state += self._drop_reason
        raise RpcError(INTERNAL_ERROR, f"{self._uri} is {state}", {"uri": self._uri})

    def offer(self, read: _Read) -> None:
        """Take a message from any thread."""
        now = self._clock.now_ns()
        if self._admitted_at is None or now - self._admitted_at >= self._interval_ns:
            self._admitted_at = now
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._admit, now, read)

    def _admit(self, admitted_at: int, read: _Read) -> None:
        self._waiting = admitted_at, read
        if self._renderer is None or self._renderer.done():
            self._renderer = self._loop.create_task(self._render_waiting())

    async def _render_waiting(self) -> None:
        while self._waiting:
            (admitted_at, read), self._waiting = self._waiting, None
            try:
                contents = await self._loop.run_in_executor(None, self._render, read)
            except (BadMessage, ValueError) as error:
                self._drop(str(error))
            else:
                self._latest, self._dropped = (admitted_at, contents), 0
                self._on_change(self._uri)

    def _drop(self, reason: str) -> None:
        self._dropped, self._drop_reason = self._dropped + 1, reason
        now = self._clock.now_ns()
        if self._logged_at is None or now - self._logged_at >= _LOG_INTERVAL_NS:
            self._logged_at = now
            logger.warning("dropped a message for %s: %s", self._uri, reason)

    def _render(self, read: _Read) -> msgspec.Raw:
        limit = self._entry.max_result_bytes
        for version in self._versions(read()):
            text = encode(self._to_json(version))
            if limit is None or len(text) <= limit:
                content = {"uri": self._uri, "mimeType": MIME_TYPE, "text": text.decode()}
                return msgspec.Raw(encode([content]))
            if self._entry.on_oversize != "downscale":
                break
        smallest = " at its smallest" if self._entry.on_oversize == "downscale" else ""
        raise ValueError(f"it is {len(text)} bytes{smallest}, above `max_result_bytes` of {limit}")

    def _versions(self, message: Message) -> Iterator[Message]:
        """The message in its representation, largest first."""
        representation = self._entry.representation
        if representation is None or representation.image == "raw":
            yield message
            return
        names = astuple(representation.fields)
        for frame in jpegs(Frame(*(message[name] for name in names)), representation.quality):
            yield message | dict(zip(names, frame, strict=True))
