"""The consumer's half of an action: one goal, followed until it is known to have ended.

A goal is sent at most once. Whenever we lose sight of one that may be running, we report it lost
and keep trying to cancel it until its provider answers.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import zenoh

from peppy_schema import Action, Message

from . import _envelopes as envelopes
from ._caller import Answer, Caller, call_soon
from ._codec import codec
from ._envelopes import CancelReply, GoalStatus
from ._errors import BadMessage, NoAnswer, Refused, Unreachable, WireError
from ._keys import Address, Member, feedback_suffix
from ._session import direct, is_message

logger = logging.getLogger("peppy.wire")

# Not the goal's whole deadline: a robot that comes up minutes later must not start to move.
_PROVIDER_WAIT = 2.0
_TOKEN_WAIT = 2.0
_CANCEL_TIMEOUT = 5.0
_POLL_TIMEOUT = 86400.0


class Ending(Enum):
    COMPLETED = auto()
    CANCELLED = auto()
    ABANDONED = auto()
    """The provider's worker ended without a result."""
    EXPIRED = auto()
    """The provider no longer holds the result."""
    REJECTED = auto()
    UNSENT = auto()
    """No provider was reachable, or the cancel came first."""
    LOST = auto()
    """The goal may still be running."""


@dataclass(frozen=True, slots=True)
class Outcome:
    ending: Ending
    result: Message | None = None
    reason: str = ""
    """Why there is no result."""
    interrupted: bool = False
    """Our cancel reached the goal while it was still running."""


class ActionCaller:
    """What the goals of one action share."""

    def __init__(
        self,
        session: zenoh.Session,
        member: Member,
        action: Action,
        producer: Address,
        consumer: Address,
    ) -> None:
        self.session, self.action, self.producer = session, action, producer
        self.goal, self.cancel, self.result = (
            Caller(session, replace(member, op=op), producer, consumer)
            for op in ("goal", "cancel", "result")
        )
        self.feedback_key = member.subscription(producer.core_node, producer.instance_id, consumer)
        self.token_key = member.token(producer)


class SentGoal:
    """A goal on its way. Await `outcome`, which never raises."""

    def __init__(
        self,
        caller: ActionCaller,
        request: Message,
        on_feedback: Callable[[Message], None],
        spawn: Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]],
    ) -> None:
        self._caller, self._on_feedback, self._spawn = caller, on_feedback, spawn
        self._id = secrets.token_hex(8)
        self._loop = asyncio.get_running_loop()
        self._cancel_wanted = asyncio.Event()
        self._token_seen, self._token_gone = asyncio.Event(), asyncio.Event()
        body = codec(caller.action.goal_request).encode(request)
        self.outcome: asyncio.Future[Outcome] = spawn(self._run(body))

    def cancel(self) -> None:
        """Ask the provider to stop. `outcome` tells whether it did."""
        self._cancel_wanted.set()

    async def _run(self, body: bytes) -> Outcome:
        caller, session = self._caller, self._caller.session
        # Never start what could not be stopped or followed.
        try:
            deadline = self._loop.time() + _PROVIDER_WAIT
            for op in (caller.goal, caller.cancel, caller.result):
                await op.wait_for_provider(deadline, self._cancel_wanted.is_set)
        except Unreachable as error:
            return Outcome(Ending.UNSENT, reason=str(error))
        if self._cancel_wanted.is_set():
            return Outcome(Ending.UNSENT, reason="it was cancelled first")

        feedback_key = caller.feedback_key + feedback_suffix(caller.producer, self._id)
        with (
            session.declare_subscriber(feedback_key, direct(self._on_sample)),
            session.liveliness().declare_subscriber(
                caller.token_key, direct(self._on_token), history=True
            ),
        ):
            reply = caller.goal.send(envelopes.pack_goal_id(self._id, body), _POLL_TIMEOUT)
            cancelling = self._spawn(self._cancel_when_wanted(reply))
            rivals = [self._spawn(self._follow(reply)), self._spawn(self._watch_token())]
            await asyncio.wait(rivals, return_when=asyncio.FIRST_COMPLETED)
            outcome: Outcome = next(rival for rival in rivals if rival.done()).result()
            for rival in rivals:
                rival.cancel()

        if outcome.ending is Ending.LOST:
            self.cancel()
            return outcome
        if outcome.ending is Ending.COMPLETED and self._cancel_wanted.is_set():
            await asyncio.wait([cancelling], timeout=0.25)  # Its reply can trail the result.
        interrupted = cancelling.done() and cancelling.result() is CancelReply.SIGNALLED
        cancelling.cancel()
        return replace(outcome, interrupted=interrupted)

    async def _follow(self, reply: asyncio.Future[Answer]) -> Outcome:
        try:
            try:
                payload = self._caller.goal.response(await asyncio.shield(reply))
            except Refused as error:
                return Outcome(Ending.REJECTED, reason=str(error))
            accepted, reason = envelopes.unpack_goal_reply(payload)
            if not accepted:
                return Outcome(Ending.REJECTED, reason=reason)
            status, body = envelopes.unpack_result(await self._poll_result())
        except WireError as error:
            return Outcome(Ending.LOST, reason=str(error))
        if status not in (GoalStatus.COMPLETED, GoalStatus.CANCELLED):
            return Outcome(Ending[status.name])
        try:
            return Outcome(Ending[status.name], codec(self._caller.action.result).decode(body))
        except BadMessage as error:
            return Outcome(Ending[status.name], reason=str(error))

    async def _poll_result(self) -> bytes:
        # Polling from the start survives a lost end marker, and ends at once if a link breaks.
        poll = self._caller.result
        while True:
            answer = await poll.send(envelopes.pack_goal_id(self._id), _POLL_TIMEOUT)
            if answer.kind or not answer.timed_out:
                return poll.response(answer)

    async def _cancel_when_wanted(self, reply: asyncio.Future[Answer]) -> CancelReply | None:
        await self._cancel_wanted.wait()
        request = envelopes.pack_goal_id(self._id)
        while True:
            settled = reply.done()
            try:
                payload = await self._caller.cancel.request(request, _CANCEL_TIMEOUT)
                answer = envelopes.unpack_cancel_reply(payload)
            except (Unreachable, NoAnswer):  # A second cancel does no harm.
                await asyncio.sleep(0.05)
                continue
            except WireError as error:
                logger.warning("%s did not take a cancel: %r", self._caller.producer, str(error))
                return None
            if settled or answer is not CancelReply.UNKNOWN_GOAL:
                return answer
            # The cancel overtook the goal, which may yet be accepted.
            await asyncio.shield(reply)

    async def _watch_token(self) -> Outcome:
        """Returns once the provider's liveliness token is gone."""
        try:
            await asyncio.wait_for(self._token_seen.wait(), _TOKEN_WAIT)
        except TimeoutError:
            self._token_gone.set()
        while True:
            await self._token_gone.wait()
            self._token_gone.clear()
            if not (await self._token_is_held() or await self._token_is_held()):
                return Outcome(Ending.LOST, reason=self._caller.goal.loss())

    async def _token_is_held(self) -> bool:
        await asyncio.sleep(0.25)
        replies: list[zenoh.Reply] = []
        ended = asyncio.Event()
        handler = direct(replies.append, lambda: call_soon(self._loop, ended.set))
        self._caller.session.liveliness().get(self._caller.token_key, handler, timeout=1)
        await ended.wait()
        return any(reply.ok is not None for reply in replies)

    def _on_token(self, sample: zenoh.Sample) -> None:
        event = self._token_seen if sample.kind == zenoh.SampleKind.PUT else self._token_gone
        call_soon(self._loop, event.set)

    def _on_sample(self, sample: zenoh.Sample) -> None:
        payload = sample.payload.to_bytes()
        if payload != envelopes.END_OF_FEEDBACK and is_message(sample):
            call_soon(self._loop, self._deliver, payload)

    def _deliver(self, payload: bytes) -> None:
        try:
            feedback = codec(self._caller.action.feedback).decode(payload)
        except BadMessage as error:
            logger.debug("skipped feedback from %s: %s", self._caller.producer, error)
        else:
            self._on_feedback(feedback)
