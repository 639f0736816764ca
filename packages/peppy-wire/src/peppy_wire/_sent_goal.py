"""The consumer's half of an action: one goal, followed until it is known to have ended.

A goal is sent at most once. Whenever we lose sight of one that may be running, we report it lost
and keep trying to cancel it until its provider answers.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

import zenoh

from peppy_schema import Action, Message

from . import _envelopes as envelopes
from ._caller import Answer, Caller, Channel, decoded
from ._codec import codec
from ._envelopes import CancelReply, GoalStatus
from ._errors import BadMessage, Refused, WireError
from ._feedback import Feedback
from ._keys import PULSES, Address, Member, feedback_suffix
from ._loop import on_loop
from ._session import direct

logger = logging.getLogger("peppy.wire")

# Not the goal's whole deadline: a robot that comes up minutes later must not start to move.
_PROVIDER_WAIT = 2.0
_TOKEN_WAIT = 2.0
_CANCEL_TIMEOUT = 5.0
_FIRST_RETRY = 0.05
# Zenoh holds even an answered query until its timeout, so a long one would leak.
_POLL_TIMEOUT = 30.0
_ACCEPT_TIMEOUT = 60.0
_LATE_ACCEPT_SECS = 86400


class Ending(Enum):
    COMPLETED = auto()
    CANCELLED = auto()
    ABANDONED = auto()
    """The provider's worker ended without a result."""
    EXPIRED = auto()
    """The provider no longer holds the result."""
    REJECTED = auto()
    UNSENT = auto()
    """No provider was reachable, the request did not fit, or the cancel came first."""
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


def pulse(channel: Channel, consumer: Address) -> None:
    """A provider that has heard one cancels the consumer's goals when no more come."""
    key = f"{PULSES}/{consumer.core_node}/{consumer.instance_id}"
    with suppress(zenoh.ZError):
        channel.session.put(key, b"", priority=zenoh.Priority.REAL_TIME)


class ActionCaller:
    """What the goals of one action share."""

    def __init__(
        self,
        requests: Channel,
        cancels: Channel,
        member: Member,
        action: Action,
        producer: Address,
        consumer: Address,
    ) -> None:
        self.session, self.action, self.producer = requests.session, action, producer
        self.goal, self.cancel, self.result = (
            Caller(channel, replace(member, op=op), producer, consumer)
            for channel, op in ((requests, "goal"), (cancels, "cancel"), (requests, "result"))
        )
        self.feedback_key = member.subscription(producer.core_node, producer.instance_id, consumer)
        self.token_key = member.token(producer)
        self.pulse = partial(cancels.sender.submit, partial(pulse, cancels, consumer))

    @cached_property
    def decode_feedback(self) -> Callable[[bytes], Message]:
        return codec(self.action.feedback).decode  # Finding a codec hashes its whole format.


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
        self._waiting: asyncio.Timeout | None = None
        self.outcome: asyncio.Future[Outcome] = spawn(self._run(request))

    def cancel(self) -> None:
        """Ask the provider to stop. `outcome` tells whether it did."""
        self._cancel_wanted.set()
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(self._loop.time())

    async def _run(self, request: Message) -> Outcome:
        caller, session = self._caller, self._caller.session
        patience = 0 if self._cancel_wanted.is_set() else _PROVIDER_WAIT
        # Never start what could not be stopped or followed.
        needed = (caller.goal, caller.cancel, caller.result)
        try:
            async with asyncio.timeout(patience) as self._waiting:
                for op in needed:
                    await op.wait_for_provider()
        except TimeoutError:
            if not all(op.has_provider for op in needed):  # Else it was we who were slow.
                return Outcome(Ending.UNSENT, reason=str(caller.goal.unreachable()))
        finally:
            self._waiting = None

        def payload() -> bytes:
            body = codec(caller.action.goal_request).encode(request)
            if self._cancel_wanted.is_set():
                raise WireError("it was cancelled first")
            return envelopes.pack_goal_id(self._id, body)

        feedback_key = caller.feedback_key + feedback_suffix(caller.producer, self._id)
        sender = f"`{caller.action.name}` from {caller.producer}"
        feedback = Feedback(sender, caller.decode_feedback, self._on_feedback)
        with (
            session.declare_subscriber(feedback_key, direct(feedback.on_sample)),
            session.liveliness().declare_subscriber(
                caller.token_key, on_loop(self._loop, self._on_token), history=True
            ),
        ):
            caller.pulse()  # A provider that has just started has heard none yet.
            reply = caller.goal.send(payload, _ACCEPT_TIMEOUT)
            cancelling = self._spawn(self._cancel_when_wanted(reply))
            rivals = [self._spawn(self._follow(reply)), self._spawn(self._watch_token())]
            await asyncio.wait(rivals, return_when=asyncio.FIRST_COMPLETED)
            outcome: Outcome = next(rival for rival in rivals if rival.done()).result()
            for rival in rivals:
                rival.cancel()

        if outcome.ending is Ending.LOST:
            self.cancel()
        await feedback.end()
        if outcome.ending is Ending.LOST:
            return outcome
        if outcome.ending is Ending.COMPLETED and self._cancel_wanted.is_set():
            await asyncio.wait([cancelling], timeout=0.25)  # Its reply can trail the result.
        interrupted = cancelling.done() and cancelling.result() is CancelReply.SIGNALLED
        cancelling.cancel()
        return replace(outcome, interrupted=interrupted)

    async def _follow(self, reply: asyncio.Future[Answer]) -> Outcome:
        answer = await asyncio.shield(reply)
        if answer.unsent:
            return Outcome(Ending.UNSENT, reason=str(answer.unsent))
        if answer.kind == envelopes.HANDLER_ERROR:
            return Outcome(Ending.REJECTED, reason=envelopes.unpack_reason(answer.payload))
        try:
            accepted, reason = envelopes.unpack_goal_reply(await self._caller.goal.response(answer))
            if not accepted:
                return Outcome(Ending.REJECTED, reason=reason)
            status, body = envelopes.unpack_result(await self._poll_result())
        except WireError as error:
            return Outcome(Ending.LOST, reason=str(error))
        if status not in (GoalStatus.COMPLETED, GoalStatus.CANCELLED):
            return Outcome(Ending[status.name])
        try:
            result = await decoded(codec(self._caller.action.result), body)
            return Outcome(Ending[status.name], result)
        except BadMessage as error:
            return Outcome(Ending[status.name], reason=str(error))

    async def _poll_result(self) -> bytes:
        # Polling from the start survives a lost end marker, and ends at once if a link breaks.
        poll = self._caller.result
        while True:
            answer = await poll.send(self._named, _POLL_TIMEOUT)
            if not answer.timed_out:
                return await poll.response(answer)

    def _named(self) -> bytes:
        return envelopes.pack_goal_id(self._id)

    async def _cancel_when_wanted(self, reply: asyncio.Future[Answer]) -> CancelReply:
        """Keeps trying until the provider takes the cancel; a second one does no harm."""
        await self._cancel_wanted.wait()
        pause, give_up_at = _FIRST_RETRY, self._loop.time() + _LATE_ACCEPT_SECS
        while True:
            await self._caller.cancel.wait_for_provider()
            settled = reply.done()
            try:
                payload = await self._caller.cancel.request(self._named, _CANCEL_TIMEOUT)
                answer = envelopes.unpack_cancel_reply(payload)
            except WireError as error:
                if pause == _FIRST_RETRY and isinstance(error, Refused | BadMessage):
                    logger.warning("%s did not take a cancel: %s", self._caller.producer, error)
                await asyncio.sleep(pause)
                pause = min(pause * 2, 1)
                continue
            if answer is not CancelReply.UNKNOWN_GOAL:
                return answer
            # The cancel may have overtaken the goal, which can yet be accepted.
            if not settled:
                await asyncio.shield(reply)
            elif reply.result().timed_out and self._loop.time() < give_up_at:
                await asyncio.sleep(0.25)  # Its reply would no longer reach us.
            else:
                return answer

    async def _watch_token(self) -> Outcome:
        """Returns once the provider's liveliness token is gone."""
        try:
            async with asyncio.timeout(_TOKEN_WAIT):
                await self._token_seen.wait()
        except TimeoutError:
            self._token_gone.set()
        while True:
            await self._token_gone.wait()
            self._token_gone.clear()
            if not (await self._token_is_held() or await self._token_is_held()):
                return Outcome(Ending.LOST, reason=await self._caller.goal.loss())

    async def _token_is_held(self) -> bool:
        await asyncio.sleep(0.25)
        replies: list[zenoh.Reply] = []
        ended = asyncio.Event()
        handler = on_loop(self._loop, replies.append, ended.set)
        self._caller.session.liveliness().get(self._caller.token_key, handler, timeout=1)
        await ended.wait()
        return any(reply.ok is not None for reply in replies)

    def _on_token(self, sample: zenoh.Sample) -> None:
        event = self._token_seen if sample.kind == zenoh.SampleKind.PUT else self._token_gone
        event.set()
