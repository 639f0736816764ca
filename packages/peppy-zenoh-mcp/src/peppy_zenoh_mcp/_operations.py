"""What each tool does in its session. The arguments are checked and clamped already."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import zenoh
from zenoh.handlers import Callback

from peppy_mcp_server import ToolFailed

from ._access import Access
from ._answer import Answer, pretty
from ._inbox import Inbox
from ._key_counts import KeyCounts
from ._records import Records
from ._ros_keys import TOKENS, TYPE_AND_HASH, declared_key, ros_key
from ._session import cause
from ._settings import Settings

_ROUTERS = "@/*/router"
_ADMIN_SECS = 2


@dataclass(frozen=True, slots=True)
class Operations:
    settings: Settings
    access: Access
    endpoint: str
    session: zenoh.Session
    inbox: Inbox

    def info(self) -> str:
        answer = self._answer(
            connected=True,
            endpoint=self.endpoint,
            session_zid=str(self.session.zid()),
            zenoh_version=version("eclipse-zenoh"),
        )
        self._query(_ROUTERS, _ADMIN_SECS, lambda _: True)
        for arrival in self.inbox.read(_ADMIN_SECS):
            if arrival.key and not answer.add(arrival.key):
                break
        return answer.text(router_admin_keys=sorted(answer.entries))

    def get(self, selector: str, timeout_ms: float) -> str:
        answer = self._answer(selector=selector, endpoint=self.endpoint)
        self._query(selector, timeout_ms / 1000, self.access.shows)
        self._collect(answer, timeout_ms / 1000)
        if self.inbox.timed_out:
            answer.note(f"the query had not ended after {timeout_ms} ms, so replies may be missing")
        return answer.text(count=len(answer.entries), replies=answer.entries)

    def put(self, key: str, value: str) -> str:
        payload = value.encode()
        try:
            self.session.put(key, payload, congestion_control=zenoh.CongestionControl.BLOCK)
            self.session.close()  # type: ignore[no-untyped-call]  # It sends what is queued.
        except zenoh.ZError as error:
            raise ToolFailed(f"the value may or may not be published: {cause(error)}") from None
        return pretty({"ok": True, "key": key, "bytes": len(payload), "endpoint": self.endpoint})

    def subscribe(self, key: str, duration_secs: float, max_samples: float) -> str:
        answer = self._answer(key=key, endpoint=self.endpoint, duration_secs=duration_secs)
        self._listen(key, self.inbox.add_sample)
        self._collect(answer, duration_secs, max_samples)
        samples = answer.entries
        return answer.text(count=len(samples), truncated=answer.truncated, samples=samples)

    def list_keys(self, key: str, duration_secs: float) -> str:
        answer = self._answer(endpoint=self.endpoint, duration_secs=duration_secs)
        counts, spellings = KeyCounts(), _spellings(key)

        def on_token(token: zenoh.Sample) -> None:
            with suppress(zenoh.ZError):  # Anyone can declare a token that spells no key.
                declared = declared_key(str(token.key_expr))
                if declared and any(each.intersects(declared) for each in spellings):
                    counts.add(declared, 0)

        self._listen(key, lambda sample: counts.add(str(sample.key_expr), 1))
        self.session.liveliness().declare_subscriber(TOKENS, _direct(on_token), history=True)
        self.inbox.wait(duration_secs)
        self._note_losses(answer)
        entries = counts.entries()
        if counts.overflowed:
            answer.note("there were too many distinct keys to count them all", truncates=True)
        for entry in entries:
            if not answer.add(entry):
                break
        return answer.text(distinct_keys=len(entries), keys=answer.entries)

    def _answer(self, **head: Any) -> Answer:
        return Answer(self.settings.max_answer_bytes, **head)

    def _listen(self, key: str, call: Callable[[zenoh.Sample], None]) -> None:
        plain, typed = _spellings(key)

        def on_typed(sample: zenoh.Sample) -> None:
            # Only ROS 2 topics, since only their names lie within the key that was allowed.
            if ros_key(str(sample.key_expr)) and not plain.intersects(sample.key_expr):
                call(sample)

        self.session.declare_subscriber(plain, _direct(call))
        if not plain.includes(typed):
            self.session.declare_subscriber(typed, _direct(on_typed))

    def _query(self, selector: str, seconds: float, shows: Callable[[Any], bool]) -> None:
        def on_reply(reply: zenoh.Reply) -> None:
            if reply.err is not None:
                self.inbox.add_error(reply.err)
            elif reply.ok is not None and shows(reply.ok.key_expr):
                self.inbox.add_sample(reply.ok)

        self.session.get(
            selector,
            _direct(on_reply, self.inbox.close),
            # Zenoh would otherwise hold every reply until the query ends.
            consolidation=zenoh.ConsolidationMode.NONE,
            # Our own deadline comes first: Zenoh's arrives as if it were a queryable's error.
            timeout=seconds + 1,
        )

    def _collect(self, answer: Answer, seconds: float, most: float = math.inf) -> None:
        records = Records(self.settings, answer.note_on_entry)
        for arrival in self.inbox.read(seconds):
            if not answer.add(records.record(arrival)):
                break
            if len(answer.entries) >= most:
                answer.truncated = True
                break
        self._note_losses(answer)

    def _note_losses(self, answer: Answer) -> None:
        if dropped := self.inbox.missed:
            text = f"{dropped} payloads came faster than they could be decoded, and were dropped"
            answer.note(text, truncates=True)
        if not self.session.info.transports():
            answer.note("the connection to the router was lost during the call")


def _spellings(key: str) -> tuple[zenoh.KeyExpr, zenoh.KeyExpr]:
    """Answers show a ROS 2 topic without its type and hash, so that name must find it too."""
    return zenoh.KeyExpr(key), zenoh.KeyExpr(f"{key}/{TYPE_AND_HASH}")


def _direct(call: Callable[[Any], None], drop: Callable[[], None] | None = None) -> "Callback[Any]":
    """Runs on Zenoh's own thread. The default is a thread with a queue that can block Zenoh's."""
    return Callback(call, drop, indirect=False)
