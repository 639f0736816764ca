"""The provider's half of a service: which queries to answer, and how."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import zenoh

from . import _envelopes as envelopes
from ._errors import Refused, WireError
from ._keys import Address, Member, caller_of
from ._session import as_bytes, direct
from ._worker import Worker

logger = logging.getLogger("peppy.wire")


class Request:
    """A query that is held until it is answered or dropped."""

    def __init__(self, query: zenoh.Query, reply_key: str, caller: tuple[str, str]) -> None:
        self._query, self._reply_key = query, reply_key
        self.caller = caller
        self.payload = as_bytes(query.payload)

    def ack(self) -> None:
        self._reply(envelopes.ACK, b"")

    def respond(self, payload: bytes) -> None:
        self._reply(envelopes.RESPONSE, payload)
        self.drop()

    def fail(self, reason: str) -> None:
        self._reply(envelopes.HANDLER_ERROR, envelopes.pack_reason(reason))
        self.drop()

    def drop(self) -> None:
        self._query.drop()  # type: ignore[no-untyped-call]

    def _reply(self, attachment: bytes, payload: bytes) -> None:
        # Fails only if the caller left out `accept_replies` or the session has closed.
        with suppress(zenoh.ZError):
            self._query.reply(self._reply_key, payload, attachment=attachment)


_OnRequest = Callable[[Request], None]


def declare(session: zenoh.Session, member: Member, me: Address, on_request: _OnRequest) -> None:
    """Serve a member. Probes are answered here; `on_request` runs on Zenoh's thread."""
    _declare(session, member, me, partial(_on_query, member, me, on_request))


def declare_on_thread(
    session: zenoh.Session, member: Member, me: Address, on_request: _OnRequest
) -> Worker:
    """The same on a thread of its own, which costs less than running Python on Zenoh's.

    Requests then lose their order among other events, such as the death of their consumer.
    """
    intake = Worker(f"{member.name} intake", partial(_on_query, member, me, on_request))
    _declare(session, member, me, intake.submit)
    return intake


def _declare(
    session: zenoh.Session, member: Member, me: Address, on_query: Callable[[zenoh.Query], None]
) -> None:
    session.declare_queryable(member.queryable(me), direct(on_query), complete=True)


def _on_query(member: Member, me: Address, on_request: _OnRequest, query: zenoh.Query) -> None:
    kind = as_bytes(query.attachment)[:2]
    caller = caller_of(str(query.key_expr), me)
    if caller is None or kind not in (envelopes.REQUEST, envelopes.PROBE):
        return
    request = Request(query, member.reply(me, *caller), caller)
    if kind == envelopes.PROBE:
        request.respond(envelopes.probe_reply(request.payload))
    else:
        on_request(request)


def reason_for(error: Exception, member: str) -> str:
    """What the consumer is told of a handler's failure. All but a refusal is logged too."""
    if not isinstance(error, Refused):
        logger.error("`%s` failed: %s", member, error, exc_info=not isinstance(error, WireError))
    return str(error) if isinstance(error, WireError) else f"{type(error).__name__}: {error}"
