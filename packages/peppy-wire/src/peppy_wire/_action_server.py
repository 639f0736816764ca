"""The provider's half of an action.

A goal is known from the moment its query arrives, so that a cancel which comes while it waits
to be accepted is not lost. It then runs on a thread of its own. Its result is kept for 30 s, and
after that only its id. Nothing is sent while the lock is held: Zenoh's threads take it too.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import zenoh

from peppy_schema import Action, Message

from . import _envelopes as envelopes
from ._codec import codec
from ._envelopes import CancelReply, GoalStatus
from ._errors import BadMessage, Refused
from ._goal import Goal
from ._keys import CONSUMERS, PULSE_SECS, PULSES, Address, Member, feedback_suffix
from ._responder import Request, declare, reason_for
from ._session import direct
from ._worker import Worker

Accept = Callable[[Message], Message | None]
Work = Callable[[Goal], Message | None]

RETENTION_SECS = 30.0
_REMEMBERED_IDS = 4096
_LAST_POLL_SECS = 1.0
_SILENCE_SECS = 10.0  # As long as Zenoh gives a silent link.


@dataclass(slots=True)
class _Running:
    caller: tuple[str, str]
    cancel: threading.Event = field(default_factory=threading.Event)
    collected: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None


class ActionServer:
    def __init__(
        self,
        session: zenoh.Session,
        member: Member,
        me: Address,
        action: Action,
        accept: Accept,
        work: Work,
    ) -> None:
        self._session, self._member, self._me = session, member, me
        self._action, self._accept, self._work = action, accept, work
        self._lock = threading.Lock()
        self._stopping = False
        self._running: dict[str, _Running] = {}
        self._results: OrderedDict[str, tuple[float, bytes]] = OrderedDict()
        self._expired: OrderedDict[str, None] = OrderedDict()
        self._polls: dict[str, list[tuple[float, Request]]] = {}
        self._silences: dict[tuple[str, ...], float] = {}  # Of the consumers that pulse.
        self._swept = time.monotonic()
        self._gate = Worker(f"accept {action.name}")

        session.declare_subscriber(f"{PULSES}/*/*", direct(self._on_pulse))  # Before any goal.
        declare(session, replace(member, op="goal"), me, self._on_goal)
        declare(session, replace(member, op="cancel"), me, _with_goal_id(self._on_cancel))
        declare(session, replace(member, op="result"), me, _with_goal_id(self._on_poll))
        liveliness = session.liveliness()
        liveliness.declare_subscriber(f"{CONSUMERS}/*/*", direct(self._on_consumer), history=True)
        self._token = liveliness.declare_token(member.token(me))

    def stop(self) -> None:
        """Cancel every goal and reject new ones."""
        with self._lock:
            self._stopping = True
            for goal in self._running.values():
                goal.cancel.set()
        self._gate.stop()

    def join(self, deadline: float) -> None:
        self._gate.thread.join(max(deadline - time.monotonic(), 0))
        with self._lock:
            threads = [goal.thread for goal in self._running.values() if goal.thread]
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def sweep(self) -> None:
        """Cancel the goals of silent consumers, and drop old results and stray polls."""
        now = time.monotonic()
        cutoff = now - RETENTION_SECS
        # A pause of this process is not a silence of theirs.
        passed, self._swept = min(now - self._swept, PULSE_SECS), now
        with self._lock:
            for caller in list(self._silences):
                self._silences[caller] += passed
                if self._silences[caller] > _SILENCE_SECS:
                    self._cancel_goals_of(caller)
            while self._results and next(iter(self._results.values()))[0] <= cutoff:
                self._expired[self._results.popitem(last=False)[0]] = None
            while len(self._expired) > _REMEMBERED_IDS:
                self._expired.popitem(last=False)
            unknown = self._polls.keys() - self._running.keys()
            stale = [self._polls.pop(key) for key in unknown if self._polls[key][0][0] <= cutoff]
        for polls in stale:
            for _, poll in polls:
                poll.drop()

    def _on_goal(self, request: Request) -> None:
        try:
            goal_id, body = envelopes.unpack_goal_id(request.payload)
            with self._lock:
                if self._stopping:
                    raise Refused("the provider is shutting down")
                if any(goal_id in ids for ids in (self._running, self._results, self._expired)):
                    raise Refused("the goal id is already in use")
                running = self._running[goal_id] = _Running(request.caller)
        except (BadMessage, Refused) as error:
            request.ack()
            request.respond(envelopes.pack_rejection(str(error)))
        else:
            self._gate.submit(lambda: self._admit(request, goal_id, body, running))

    def _admit(self, request: Request, goal_id: str, body: bytes, running: _Running) -> None:
        request.ack()
        try:
            if running.cancel.is_set():
                raise Refused("cancelled before it started")
            message = codec(self._action.goal_request).decode(body)
            response = codec(self._action.goal_response).encode(self._accept(message) or {})
        except Exception as error:
            with self._lock:
                del self._running[goal_id]
            request.respond(envelopes.pack_rejection(reason_for(error, self._action.name)))
            return
        request.respond(envelopes.pack_acceptance(response))
        thread = threading.Thread(
            target=self._run, args=(goal_id, message, running), name=self._action.name, daemon=True
        )
        thread.start()
        running.thread = thread

    def _run(self, goal_id: str, request: Message, running: _Running) -> None:
        encode_feedback = codec(self._action.feedback).encode
        goal = Goal(request, running.cancel, lambda m: self._publish(goal_id, encode_feedback(m)))
        result = envelopes.pack_result(GoalStatus.ABANDONED)
        try:
            body = codec(self._action.result).encode(self._work(goal) or {})
            status = GoalStatus.CANCELLED if goal._saw_cancel else GoalStatus.COMPLETED
            result = envelopes.pack_result(status, body)
        except Exception as error:
            reason_for(error, self._action.name)
        finally:
            with self._lock:
                self._results[goal_id] = time.monotonic(), result
                polls = self._polls.pop(goal_id, [])
            for _, poll in polls:
                poll.respond(result)
            self._publish(goal_id, envelopes.END_OF_FEEDBACK)
            if self._stopping and not polls:  # The poll for a young goal is still on its way.
                running.collected.wait(_LAST_POLL_SECS)
            with self._lock:  # Last, so that `join` waits for the replies above.
                del self._running[goal_id]

    def _publish(self, goal_id: str, payload: bytes) -> None:
        if self._action.feedback.fields:
            with suppress(zenoh.ZError):  # The session closed under a worker that overstayed.
                self._session.put(
                    self._member.publication(self._me) + feedback_suffix(self._me, goal_id),
                    payload,
                    attachment=envelopes.SAMPLE,
                    priority=zenoh.Priority.DATA_HIGH,
                    congestion_control=zenoh.CongestionControl.BLOCK,
                    express=False,
                )

    def _on_cancel(self, request: Request, goal_id: str) -> None:
        with self._lock:
            if goal_id in self._results or goal_id in self._expired:
                reply = CancelReply.ALREADY_TERMINAL
            elif goal_id in self._running:
                self._running[goal_id].cancel.set()
                reply = CancelReply.SIGNALLED
            else:
                reply = CancelReply.UNKNOWN_GOAL
        request.respond(envelopes.pack_cancel_reply(reply))

    def _on_poll(self, request: Request, goal_id: str) -> None:
        with self._lock:
            if goal_id in self._results:
                result = self._results[goal_id][1]
            elif goal_id in self._expired:
                result = envelopes.pack_result(GoalStatus.EXPIRED)
            else:
                self._polls.setdefault(goal_id, []).append((time.monotonic(), request))
                return
            running = self._running.get(goal_id)
        request.respond(result)
        if running:
            running.collected.set()

    def _on_pulse(self, sample: zenoh.Sample) -> None:
        with self._lock:
            self._silences[_consumer_of(sample)] = 0

    def _on_consumer(self, sample: zenoh.Sample) -> None:
        if sample.kind == zenoh.SampleKind.DELETE:
            with self._lock:
                self._cancel_goals_of(_consumer_of(sample))

    def _cancel_goals_of(self, caller: tuple[str, ...]) -> None:
        """Nobody could stop the goals of a consumer that was killed or cut off, so we do."""
        self._silences.pop(caller, None)
        for goal in self._running.values():
            if goal.caller == caller:
                goal.cancel.set()


def _consumer_of(sample: zenoh.Sample) -> tuple[str, ...]:
    return tuple(str(sample.key_expr).split("/")[1:])


def _with_goal_id(handle: Callable[[Request, str], None]) -> Callable[[Request], None]:
    def on_request(request: Request) -> None:
        request.ack()
        try:
            goal_id, _ = envelopes.unpack_goal_id(request.payload)
        except BadMessage as error:
            request.fail(str(error))
        else:
            handle(request, goal_id)

    return on_request
