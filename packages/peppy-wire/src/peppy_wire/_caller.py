"""The consumer's half of a service: one request, an ack, one answer.

Peppy resends a request that was not acked. But a request queued behind a busy handler has no
ack either, so resending can move a robot twice. We wait until the router knows a provider, and
then send once.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import zenoh

from peppy_schema import Message

from . import _envelopes as envelopes
from ._codec import Codec
from ._deadlines import Deadlines
from ._errors import BadMessage, NoAnswer, Refused, Unreachable
from ._keys import Address, Member
from ._loop import call_soon, on_loop
from ._session import Network, as_bytes, bounded, close_session, open_session
from ._worker import Worker

QUERY_OPTIONS: dict[str, Any] = {
    "target": zenoh.QueryTarget.ALL,
    # Consolidation would swallow the ack, and a reply's key never matches the selector.
    "consolidation": zenoh.ConsolidationMode.NONE,
    "accept_replies": zenoh.ReplyKeyExpr.ANY,
}

_LARGE_PAYLOAD = 65536
_LONGEST_TIMEOUT = 365 * 86400.0
# A query that times out in a router ends just as one whose provider died, so ours is the first
# timer to fire.
_ZENOH_TIMEOUT_MARGIN = 1.0


class Channel:
    """A connection to the router. Sending blocks while it is congested, so a thread does that."""

    def __init__(self, network: Network, name: str) -> None:
        self.session = open_session(network)
        self.sender = Worker(name)


def close_channels(*channels: Channel) -> None:
    """Together, so that a stalled router is waited for only once."""
    for channel in channels:
        channel.sender.stop()
    close_session(*(channel.session for channel in channels))


class Answer(NamedTuple):
    """How a query ended. `kind` is empty if no answer came."""

    kind: bytes = b""
    payload: bytes = b""
    timed_out: bool = False
    unsent: Exception | None = None
    unreadable: BadMessage | None = None


_NO_ANSWER, _TIMED_OUT = Answer(), Answer(timed_out=True)


class _Query:
    """One request on its way. All of this runs on the event loop."""

    def __init__(self, answer: asyncio.Future[Answer], deadlines: Deadlines, timeout: float):
        self.answer, self._deadlines = answer, deadlines
        deadlines.add(self._expire, timeout)

    def take(self, reply: zenoh.Reply) -> None:
        if (sample := reply.ok) is not None:
            kind = as_bytes(sample.attachment)[:2]
            if kind in (envelopes.RESPONSE, envelopes.HANDLER_ERROR):
                try:
                    self.settle(Answer(kind, bounded(sample.payload)))
                except BadMessage as error:
                    self.settle(Answer(unreadable=error))

    def settle(self, answer: Answer = _NO_ANSWER) -> None:
        self._deadlines.discard(self._expire)
        if not self.answer.done():
            self.answer.set_result(answer)

    def _expire(self) -> None:
        self.settle(_TIMED_OUT)


class Caller:
    def __init__(
        self, channel: Channel, member: Member, producer: Address, consumer: Address
    ) -> None:
        self._session, self._sender, self._producer = channel.session, channel.sender, producer
        self._loop = asyncio.get_running_loop()
        self._deadlines = Deadlines(self._loop)
        selector = member.selector(producer.core_node, producer.instance_id, consumer)
        self._key = zenoh.KeyExpr(selector)
        # Only asked whether a provider matches: a querier's timeout cannot vary by request.
        self._querier: Any = self._session.declare_querier(self._key, **QUERY_OPTIONS)
        self._changed = asyncio.Event()
        self._had_provider = False
        """Nothing has changed since Zenoh last said so. Asking it costs a turn at the GIL."""
        self._querier.declare_matching_listener(on_loop(self._loop, self._on_change))

    @property
    def has_provider(self) -> bool:
        self._had_provider = bool(self._querier.matching_status.matching)
        return self._had_provider

    def _on_change(self, _: zenoh.MatchingStatus) -> None:
        self._had_provider = False
        self._changed.set()

    def close(self) -> None:
        with suppress(zenoh.ZError):
            self._querier.undeclare()

    async def request(self, payload: Callable[[], bytes], timeout: float) -> bytes:
        """Raises `Unreachable`, `NoAnswer`, `Refused`, or what `payload` raises."""
        if not (self._had_provider or self.has_provider):
            try:
                async with asyncio.timeout(min(timeout, _LONGEST_TIMEOUT)) as waiting:
                    await self.wait_for_provider()
            except TimeoutError:
                raise self.unreachable() from None
            timeout = (waiting.when() or 0) - self._loop.time()
        return await self.response(await self.send(payload, timeout))

    async def wait_for_provider(self) -> None:
        while not self.has_provider:
            self._changed.clear()
            await self._changed.wait()

    def send(self, payload: Callable[[], bytes], timeout: float) -> asyncio.Future[Answer]:
        """`payload` runs when the request's turn comes, and raises to withhold it."""
        timeout = min(max(timeout, 0), _LONGEST_TIMEOUT)
        query = _Query(self._loop.create_future(), self._deadlines, timeout)
        self._sender.submit(partial(self._transmit, query, payload, timeout))
        return query.answer

    def _transmit(self, query: _Query, payload: Callable[[], bytes], timeout: float) -> None:
        try:
            data = payload()
            if not query.answer.done():  # Its caller may have given up while it waited.
                self._session.get(
                    self._key,
                    on_loop(self._loop, query.take, query.settle),
                    payload=data,
                    attachment=envelopes.REQUEST,
                    timeout=timeout + _ZENOH_TIMEOUT_MARGIN,
                    **QUERY_OPTIONS,
                )
        except zenoh.ZError:
            call_soon(self._loop, query.settle)
        except Exception as error:
            call_soon(self._loop, query.settle, Answer(unsent=error))

    async def response(self, answer: Answer) -> bytes:
        """The payload of a response. Raises as `request` does."""
        if answer.kind == envelopes.RESPONSE:
            return answer.payload
        if answer.kind == envelopes.HANDLER_ERROR:
            raise Refused(envelopes.unpack_reason(answer.payload))
        if error := answer.unsent or answer.unreadable:
            raise error
        if answer.timed_out:
            raise NoAnswer(f"provider {self._producer} did not answer", timed_out=True)
        self._had_provider = False
        raise NoAnswer(await self.loss(), timed_out=False)

    def unreachable(self) -> Unreachable:
        problem = router_problem(self._session)
        return Unreachable(problem or f"provider {self._producer} is unreachable")

    async def loss(self) -> str:
        """Which link broke, as far as can be told from here."""
        await asyncio.sleep(0.05)  # Zenoh ends the queries on a link before it forgets the link.
        if router_problem(self._session):
            return "the connection to the Zenoh router was lost"
        return f"provider {self._producer} is gone"


def router_problem(session: zenoh.Session) -> str | None:
    return None if session.info.transports() else "the Zenoh router is unreachable"


async def decoded(codec: Codec, payload: bytes) -> Message:
    """A large payload would hold up the event loop, and with it every cancel."""
    if len(payload) > _LARGE_PAYLOAD:
        return await asyncio.to_thread(codec.decode, payload)
    return codec.decode(payload)
