"""One contract, as a node implements it."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import zenoh
from zenoh import CongestionControl, Priority

from peppy_schema import Contract, Message

from . import _envelopes as envelopes
from ._action_server import Accept, ActionServer, Work
from ._codec import codec
from ._errors import WireError
from ._keys import Address, Member
from ._responder import Request, declare_on_thread, reason_for
from ._worker import Worker

_Handler = TypeVar("_Handler", bound=Callable[[Message], Message | None])
_Source = TypeVar("_Source", bound=Callable[[], Message | None])
_Work = TypeVar("_Work", bound=Work)

# Priority, congestion control and express.
_QOS = {
    "sensor_data": (Priority.DATA_LOW, CongestionControl.DROP, True),
    "standard": (Priority.DATA, CongestionControl.DROP, False),
    "reliable": (Priority.DATA_HIGH, CongestionControl.BLOCK, False),
    "critical": (Priority.REAL_TIME, CongestionControl.BLOCK, True),
}


class Provider:
    """Made by `Node.implement`. Each function runs on a thread of its own and may block."""

    def __init__(self, session: zenoh.Session, me: Address, contract: Contract) -> None:
        self._session, self._me, self._contract = session, me, contract
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []
        self._workers: list[Worker] = []
        self._actions: list[ActionServer] = []
        self._served: set[Member] = set()
        self._publishers: dict[str, Callable[[Message], None]] = {}

    def publish(self, topic: str, message: Message) -> None:
        """Publish one message now. Raises `BadMessage` if it does not fit the contract."""
        self._publisher(topic)(message)

    def topic(self, name: str, *, hz: float) -> Callable[[_Source], _Source]:
        """Publish what the function returns, `hz` times a second. `None` skips a turn."""
        if not hz > 0:
            raise WireError(f"`hz` must be above 0, not {hz}")
        publish = self._publisher(name)

        def register(source: _Source) -> _Source:
            args = (name, source, publish, 1 / hz)
            thread = threading.Thread(target=self._tick, args=args, name=name, daemon=True)
            thread.start()
            self._threads.append(thread)
            return source

        return register

    def service(self, name: str) -> Callable[[_Handler], _Handler]:
        """Answer each request, one at a time, with what the function returns."""
        member = self._claim(Member.of(self._contract, "service", name))
        service = self._contract.services[name]
        decode, encode = codec(service.request).decode, codec(service.response).encode

        def register(handler: _Handler) -> _Handler:
            def answer(request: Request) -> None:
                request.ack()
                try:
                    response = encode(handler(decode(request.payload)) or {})
                except Exception as error:
                    request.fail(reason_for(error, name))
                else:
                    request.respond(response)

            worker = Worker(name, answer)
            intake = declare_on_thread(self._session, member, self._me, worker.submit)
            self._workers += worker, intake
            self._threads.append(worker.thread)
            return handler

        return register

    def action(self, name: str, *, accept: Accept | None = None) -> Callable[[_Work], _Work]:
        """Run the function for each `Goal`; it returns the result.

        `accept` sees each request first. It raises `Refused` to reject the goal, and returns the
        goal response if the contract declares one.
        """
        member = self._claim(Member.of(self._contract, "action", name))
        action = self._contract.actions[name]
        if accept is None and any(not field.optional for field in action.goal_response.fields):
            raise WireError(f"action `{name}` declares a goal response, so it needs `accept`")

        def register(work: _Work) -> _Work:
            gate = accept or (lambda _: None)
            self._actions.append(ActionServer(self._session, member, self._me, action, gate, work))
            return work

        return register

    def _claim(self, member: Member) -> Member:
        if member in self._served:  # Both functions would run for each request.
            raise WireError(f"{member.kind} `{member.name}` is already served")
        self._served.add(member)
        return member

    def _publisher(self, name: str) -> Callable[[Message], None]:
        if name not in self._publishers:
            key = Member.of(self._contract, "topic", name).publication(self._me)
            topic = self._contract.topics[name]
            encode = codec(topic.message).encode
            priority, congestion, express = _QOS[topic.qos_profile]
            options: dict[str, Any] = {
                "priority": priority,
                "congestion_control": congestion,
                "express": express,
                "attachment": envelopes.SAMPLE,
            }
            # Not a declared publisher, which drops messages until it has heard of a subscriber.
            self._publishers[name] = lambda m: self._session.put(key, encode(m), **options)
        return self._publishers[name]

    def _tick(
        self,
        name: str,
        source: Callable[[], Message | None],
        publish: Callable[[Message], None],
        period: float,
    ) -> None:
        due, failure = time.monotonic(), None
        while not self._stopped.wait(due - time.monotonic()):
            try:
                if (message := source()) is not None:
                    publish(message)
                failure = None
            except Exception as error:
                if failure != (failure := repr(error)):  # Once, not at the topic's rate.
                    reason_for(error, name)
            due = max(due + period, time.monotonic())

    def _sweep(self) -> None:
        for action in self._actions:
            action.sweep()

    def _stop(self) -> None:
        self._stopped.set()
        for action in self._actions:
            action.stop()
        for worker in self._workers:
            worker.stop()

    def _join(self, deadline: float) -> None:
        for action in self._actions:
            action.join(deadline)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
