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
        self._own_timers: dict[_Expire, asyncio.TimerHandle] = {}

    def add(self, expire: _Expire, seconds: float) -> None:
        due = self._due[expire] = self._loop.time() + seconds
        if due < self._rings_at:
            if self._timer:
                self._timer.cancel()
            self._timer, self._rings_at = self._loop.call_at(due, self._ring), due

    def discard(self, expire: _Expire) -> None:
        self._due.pop(expire, None)
        if self._own_timers and (timer := self._own_timers.pop(expire, None)):
            timer.cancel()

    def _ring(self) -> None:
        """Those still open get their own timers, so that none is looked at twice."""
        for expire, due in self._due.items():
            self._own_timers[expire] = self._loop.call_at(due, self._expire, expire)
        self._due, self._rings_at = {}, math.inf

    def _expire(self, expire: _Expire) -> None:
        del self._own_timers[expire]
        expire()
