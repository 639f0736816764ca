"""The consumer's half of a service: one request, an ack, one answer.

Peppy resends a request that was not acked. But a request queued behind a busy handler has no
ack either, so resending can move a robot twice. We wait until the router knows a provider, and
then send once.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import zenoh

from . import _envelopes as envelopes
from ._errors import NoAnswer, Refused, Unreachable
from ._keys import Address, Member
from ._session import as_bytes, direct

QUERY_OPTIONS: dict[str, Any] = {
    "target": zenoh.QueryTarget.ALL,
    # Consolidation would swallow the ack, and a reply's key never matches the selector.
    "consolidation": zenoh.ConsolidationMode.NONE,
    "accept_replies": zenoh.ReplyKeyExpr.ANY,
}

_LONGEST_TIMEOUT = 365 * 86400.0


@dataclass(slots=True)
class Answer:
    """How a query ended. `kind` is empty if no answer came."""

    kind: bytes = b""
    payload: bytes = b""
    timed_out: bool = False


class Caller:
    def __init__(
        self, session: zenoh.Session, member: Member, producer: Address, consumer: Address
    ) -> None:
        self._session, self._producer = session, producer
        self._key = zenoh.KeyExpr(
            member.selector(producer.core_node, producer.instance_id, consumer)
        )
        # Only asked whether a provider matches: a querier's timeout cannot vary by request.
        self._querier = session.declare_querier(self._key, **QUERY_OPTIONS)

    async def request(self, payload: bytes, timeout: float) -> bytes:
        """Raises `Unreachable`, `NoAnswer` or `Refused`."""
        if not self._offered():
            loop = asyncio.get_running_loop()
            deadline = loop.time() + timeout
            await self.wait_for_provider(deadline)
            timeout = max(deadline - loop.time(), 0.001)
        return self.response(await self.send(payload, timeout))

    async def wait_for_provider(
        self, deadline: float, give_up: Callable[[], bool] = lambda: False
    ) -> None:
        """Raises `Unreachable` at `deadline`, a time of the event loop, or on giving up."""
        pause = 0.001
        while (left := deadline - asyncio.get_running_loop().time()) > 0:
            if self._offered():
                return
            if give_up():
                break
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 2, 0.05)
        if not self._session.info.transports():
            raise Unreachable("the Zenoh router is unreachable")
        raise Unreachable(f"provider {self._producer} is unreachable")

    def send(self, payload: bytes, timeout: float) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answer] = loop.create_future()
        answer = Answer()

        def settle() -> None:
            if not future.done():
                future.set_result(answer)

        def on_reply(reply: zenoh.Reply) -> None:
            if (sample := reply.ok) is None:
                answer.timed_out |= as_bytes(reply.err and reply.err.payload) == b"Timeout"
                return
            kind = as_bytes(sample.attachment)[:2]
            if not answer.kind and kind in (envelopes.RESPONSE, envelopes.HANDLER_ERROR):
                answer.kind, answer.payload = kind, sample.payload.to_bytes()
                call_soon(loop, settle)

        def on_end() -> None:
            if not answer.kind:
                call_soon(loop, settle)

        self._session.get(
            self._key,
            direct(on_reply, on_end),
            payload=payload,
            attachment=envelopes.REQUEST,
            timeout=min(timeout, _LONGEST_TIMEOUT),
            **QUERY_OPTIONS,
        )
        return future

    def response(self, answer: Answer) -> bytes:
        """The payload of a response. Raises `NoAnswer` or `Refused`."""
        if answer.kind == envelopes.RESPONSE:
            return answer.payload
        if answer.kind == envelopes.HANDLER_ERROR:
            raise Refused(envelopes.unpack_reason(answer.payload))
        if answer.timed_out:
            raise NoAnswer(f"provider {self._producer} did not answer", timed_out=True)
        raise NoAnswer(self.loss(), timed_out=False)

    def loss(self) -> str:
        """Which link broke, as far as can be told from here."""
        if not self._session.info.transports():
            return "the connection to the Zenoh router was lost"
        return f"provider {self._producer} is gone"

    def _offered(self) -> bool:
        return self._querier.matching_status.matching  # type: ignore[attr-defined,no-any-return]


def call_soon(loop: asyncio.AbstractEventLoop, callback: Any, *args: Any) -> None:
    """From a Zenoh thread, which can outlive the loop."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *args)
