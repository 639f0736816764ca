"""Many deadlines under one timer. Nearly all are met, and a timer for each is costly."""

import asyncio
import math
from collections.abc import Callable

_Expire = Callable[[], None]


class Deadlines:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._due: dict[_Expire, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = math.inf

    def add(self, expire: _Expire, seconds: float) -> None:
        due = self._due[expire] = self._loop.time() + seconds
        if due < self._rings_at:
            self._set(due)

    def discard(self, expire: _Expire) -> None:
        self._due.pop(expire, None)

    def _set(self, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._rings_at = self._loop.call_at(due, self._ring), due

    def _ring(self) -> None:
        # A timer may ring a little early, or long after its time.
        now, self._rings_at = max(self._rings_at, self._loop.time()), math.inf
        for expire in [expire for expire, due in self._due.items() if due <= now]:
            del self._due[expire]
            expire()
        if self._due:
            self._set(min(self._due.values()))
