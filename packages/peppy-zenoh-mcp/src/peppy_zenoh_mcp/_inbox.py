"""Carries what arrives from Zenoh's threads to the thread of a call.

Zenoh's threads never wait here. That would congest the link, and so slow the robot's own
publishers. What finds no room is dropped and counted instead.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import zenoh

_MAX_WAITING_BYTES = 64 * 2**20
_OVERTIME_SECS = 2  # For reading what came in time.
_ARRIVAL_BYTES = 256  # About what one takes besides its key and payload.


class Arrival(NamedTuple):
    key: str | None
    """`None` for an error reply."""
    deleted: bool
    payload: bytes


class Inbox:
    def __init__(self) -> None:
        self.closed = False
        self.missed = 0
        """How many were dropped before the place that reading has reached."""
        self.timed_out = False
        self._waiting: deque[tuple[Arrival, int, int]] = deque()
        self._bytes = self._dropped = 0
        self._changed = threading.Condition()

    def add_sample(self, sample: zenoh.Sample) -> None:
        self._add(str(sample.key_expr), sample.kind == zenoh.SampleKind.DELETE, sample.payload)

    def add_error(self, error: zenoh.ReplyError) -> None:
        self._add(None, False, error.payload)

    def close(self) -> None:
        """Take no more. What is waiting can still be read."""
        with self._changed:
            self.closed = True
            self._changed.notify()

    def abandon(self) -> None:
        """Nobody wants what is waiting either."""
        with self._changed:
            self._waiting.clear()
            self.close()

    def wait(self, seconds: float) -> None:
        """Until it is closed, at the latest."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed, seconds)

    def read(self, seconds: float) -> Iterator[Arrival]:
        """What arrives until it is closed, or the time is up."""
        deadline = time.monotonic() + seconds
        while True:
            with self._changed:
                left = deadline - time.monotonic()
                if left <= 0 and not self.closed:
                    self.closed = self.timed_out = True
                if not self._waiting or left < -_OVERTIME_SECS:
                    self.missed = self._dropped + len(self._waiting)
                    if self.closed:
                        return
                    self._changed.wait(left)
                    continue
                arrival, size, self.missed = self._waiting.popleft()
                self._bytes -= size
            yield arrival

    def _add(self, key: str | None, deleted: bool, payload: zenoh.ZBytes) -> None:
        size = len(payload) + len(key or "") + _ARRIVAL_BYTES
        with self._changed:
            if self.closed:
                return
            if self._waiting and self._bytes + size > _MAX_WAITING_BYTES:
                self._dropped += 1  # Before `to_bytes`, which is the copy.
                return
            self._waiting.append((Arrival(key, deleted, payload.to_bytes()), size, self._dropped))
            self._bytes += size
            self._changed.notify()
