"""The bridge to a target whose router or instance may not have appeared yet."""

import asyncio
import threading
import time
from collections.abc import Callable

from peppy_schema import Message
from peppy_wire import Ending, Outcome, SentGoal, Slot, Unreachable

_POLL_SECS = 0.05
_SEARCH_SECS = 1.0  # Two turns of the search for an instance.

_OnMessage = Callable[[Callable[[], Message]], None]


class LateBridge:
    """A `Slot` that any thread may bind, and bind anew."""

    def __init__(self) -> None:
        self.slot: Slot | None = None
        self.absence = ""
        """Why there is no slot."""
        self.settled = False
        """Its address is no guess: it was named or found, or has answered."""
        self.heard = False
        """A message has arrived since the last round of probes."""
        self.silence: str | None = None
        """What clients are told of a provider that does not answer those."""
        self._lock = threading.Lock()
        self._subscriptions: list[tuple[str, _OnMessage, int]] = []

    def bind(self, slot: Slot) -> None:
        with self._lock:
            self.slot = slot
            for subscription in self._subscriptions:
                self._subscribe(slot, *subscription)

    def problem(self) -> str | None:
        if not self.slot:
            return self.absence
        return self.slot.problem() or (None if self.heard else self.silence)

    def subscribe(self, topic: str, on_message: _OnMessage, max_bytes: int) -> None:
        with self._lock:
            self._subscriptions.append((topic, on_message, max_bytes))
            if self.slot:
                self._subscribe(self.slot, topic, on_message, max_bytes)

    async def call(self, service: str, request: Message, timeout: float) -> Message:
        if not self.settled:
            # A request would wait in vain at a wrong guess, so the search gets its turn first.
            deadline = time.monotonic() + timeout
            await _until(lambda: self.slot is not None, timeout)
            await _until(lambda: self.settled, min((deadline - time.monotonic()) / 2, _SEARCH_SECS))
            timeout = deadline - time.monotonic()
        if not self.slot:
            raise Unreachable(self.absence)
        response = await self.slot.call(service, request, timeout)
        self.settled = True
        return response

    def send_goal(
        self, action: str, request: Message, on_feedback: Callable[[Message], None]
    ) -> "SentGoal | _DelayedGoal":
        if self.settled and self.slot:
            return self.slot.send_goal(action, request, on_feedback)
        return _DelayedGoal(self, lambda slot: slot.send_goal(action, request, on_feedback))

    def _subscribe(self, slot: Slot, topic: str, on_message: _OnMessage, max_bytes: int) -> None:
        def pass_on(read: Callable[[], Message]) -> None:
            if slot is self.slot:  # Two instances must never feed one resource.
                self.settled = self.heard = True
                on_message(read)

        slot.subscribe(topic, pass_on, max_bytes)


class _DelayedGoal:
    def __init__(self, bridge: LateBridge, send: Callable[[Slot], SentGoal]) -> None:
        self._sent: SentGoal | None = None
        self._cancelled = False
        self.outcome: asyncio.Future[Outcome] = asyncio.create_task(self._run(bridge, send))

    def cancel(self) -> None:
        self._cancelled = True
        if self._sent:
            self._sent.cancel()

    async def _run(self, bridge: LateBridge, send: Callable[[Slot], SentGoal]) -> Outcome:
        await _until(lambda: bridge.settled or self._cancelled, _SEARCH_SECS)
        if not bridge.slot:
            return Outcome(Ending.UNSENT, reason=bridge.absence)
        self._sent = send(bridge.slot)
        if self._cancelled:  # Before its first step, so it is never sent.
            self._sent.cancel()
        outcome = await self._sent.outcome
        bridge.settled |= outcome.ending is not Ending.UNSENT
        return outcome


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(left, _POLL_SECS))
