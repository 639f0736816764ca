"""What an endpoint takes from outside: the time, and a bridge to each target."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from peppy_schema import Message
from peppy_wire import Outcome


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """Monotonic time, so that setting the wall clock changes no age and no deadline."""

    def now_ns(self) -> int:
        return time.monotonic_ns()

    def call_later(self, ms: int, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(ms / 1000, callback)


class RunningGoal(Protocol):
    @property
    def outcome(self) -> asyncio.Future[Outcome]: ...

    def cancel(self) -> None: ...


class Bridge(Protocol):
    """The messaging layer, for one target. `peppy_wire.Slot` is the real one."""

    def problem(self) -> str | None: ...

    def subscribe(
        self, topic: str, on_message: Callable[[Callable[[], Message]], None], max_bytes: int
    ) -> None: ...

    async def call(self, service: str, request: Message, timeout: float) -> Message: ...

    def send_goal(
        self, action: str, request: Message, on_feedback: Callable[[Message], None]
    ) -> RunningGoal: ...
