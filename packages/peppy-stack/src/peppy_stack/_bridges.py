"""The bridge to each target, also while its router or its instance has not yet appeared."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from peppy_schema import Contract, Message
from peppy_wire import (
    STANDALONE_CORE_NODE,
    Address,
    Consumer,
    Ending,
    Network,
    Outcome,
    RouterUnreachable,
    SentGoal,
    Slot,
    Unreachable,
)

from ._errors import StackError
from ._links import Link, discover

logger = logging.getLogger("peppy.stack")

_RETRY_SECS = 0.5
_POLL_SECS = 0.1

_OnMessage = Callable[[Callable[[], Message]], None]


class Bridges:
    """A link with no core node means `standalone-core` until its instance is found elsewhere."""

    def __init__(
        self, network: Network, contracts: Mapping[str, Contract], links: Mapping[str, Link]
    ) -> None:
        self.instances = {
            target: Address(link.core_node or STANDALONE_CORE_NODE, link.instance_id)
            for target, link in links.items()
        }
        self.by_target = {target: _Bridge() for target in links}
        self._network, self._contracts = network, contracts
        self._unfound = {target: link for target, link in links.items() if not link.core_node}
        self._consumer: Consumer | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_trying, name="joining", daemon=True)

    def join(self, wait: bool) -> None:
        """Try once, and go on trying on a thread. Raises `StackError` or `WireError`."""
        try:
            if problems := self._try():
                raise StackError("\n".join(problems))
        except RouterUnreachable as error:
            if not wait:
                raise
            logger.warning("%s; serving, and waiting for it", error)
            for bridge in self.by_target.values():
                bridge.absence = str(error)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._consumer:
            self._consumer.close()
        if self._thread.is_alive():
            self._thread.join(0.1)

    def _keep_trying(self) -> None:
        told: set[str] = set()
        while (self._unfound or not self._consumer) and not self._closed.wait(_RETRY_SECS):
            try:
                problems = self._try()
            except Exception as error:  # Such as Zenoh's, for a session that has just closed.
                quiet = self._closed.is_set() or isinstance(error, RouterUnreachable)
                problems = [] if quiet else [str(error)]
            for problem in set(problems) - told:
                logger.warning("%s", problem)
                told.add(problem)
        if self._closed.is_set() and self._consumer:  # It may have joined at the last moment.
            self._consumer.close()

    def _try(self) -> list[str]:
        """Bind what can be bound, and say which links are ambiguous. Blocks."""
        consumer = self._consumer = self._consumer or Consumer(self._network)
        problems = []
        for target, bridge in self.by_target.items():
            contract, link = self._contracts[target], self._unfound.get(target)
            try:
                found = discover(link, contract, consumer) if link and not bridge.heard else None
            except StackError as error:
                problems.append(str(error))
                bridge.absence = str(error)
                continue
            if found or bridge.heard:
                self._unfound.pop(target, None)
            address = found or self.instances[target]
            if not bridge.slot or address != self.instances[target]:
                if self._thread.is_alive():
                    logger.warning("target `%s` is now %s", target, address)
                self.instances[target] = address
                bridge.bind(consumer.bind(contract, address))
        return problems


@dataclass(frozen=True, slots=True)
class _UnsentGoal:
    outcome: asyncio.Future[Outcome]

    def cancel(self) -> None:
        pass


class _Bridge:
    """A `Slot` that any thread may bind, and bind anew."""

    def __init__(self) -> None:
        self.slot: Slot | None = None
        self.absence = ""
        """Why there is no slot."""
        self.heard = False
        """Its instance has answered, so no other may take its place."""
        self._lock = threading.Lock()
        self._subscriptions: list[tuple[str, _OnMessage, int]] = []

    def bind(self, slot: Slot) -> None:
        with self._lock:
            self.slot = slot
            for subscription in self._subscriptions:
                self._subscribe(slot, *subscription)

    def problem(self) -> str | None:
        return self.slot.problem() if self.slot else self.absence

    def subscribe(self, topic: str, on_message: _OnMessage, max_bytes: int) -> None:
        with self._lock:
            self._subscriptions.append((topic, on_message, max_bytes))
            if self.slot:
                self._subscribe(self.slot, topic, on_message, max_bytes)

    async def call(self, service: str, request: Message, timeout: float) -> Message:
        while not self.slot:
            if timeout <= 0:
                raise Unreachable(self.absence)
            await asyncio.sleep(_POLL_SECS)
            timeout -= _POLL_SECS
        response = await self.slot.call(service, request, timeout)
        self.heard = True
        return response

    def send_goal(
        self, action: str, request: Message, on_feedback: Callable[[Message], None]
    ) -> SentGoal | _UnsentGoal:
        if self.slot:
            sent = self.slot.send_goal(action, request, on_feedback)
            sent.outcome.add_done_callback(self._on_outcome)
            return sent
        goal = _UnsentGoal(asyncio.get_running_loop().create_future())
        goal.outcome.set_result(Outcome(Ending.UNSENT, reason=self.absence))
        return goal

    def _on_outcome(self, outcome: asyncio.Future[Outcome]) -> None:
        if not (outcome.cancelled() or outcome.exception()):
            self.heard |= outcome.result().ending is not Ending.UNSENT

    def _subscribe(self, slot: Slot, topic: str, on_message: _OnMessage, max_bytes: int) -> None:
        def pass_on(read: Callable[[], Message]) -> None:
            if slot is self.slot:  # Two instances must never feed one resource.
                self.heard = True
                on_message(read)

        slot.subscribe(topic, pass_on, max_bytes)
