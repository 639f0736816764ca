"""What is remembered of one client: over stdio always, and over HTTP from its `initialize` on."""

import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any, TypeVar

from ._endpoint import Endpoint
from ._interruptible import Interruptible
from ._jsonrpc import INTERNAL_ERROR, RequestId, RpcError, invalid_request
from ._limits import MAX_OPEN, SESSION_IDLE_MS, busy

_T = TypeVar("_T")


class Session:
    def __init__(self, endpoint: Endpoint) -> None:
        self.id = secrets.token_urlsafe(24)
        self.revision: str | None = None
        self.can_ask = False
        self.client: str | None = None
        self.updates = endpoint.subscriptions.new()
        self.questions: dict[RequestId | None, Callable[[Any], None]] = {}
        """Our open requests to the client, each with what takes its result."""
        self.question_ids = count(1)
        self._cancelled_early: deque[RequestId | None] = deque(maxlen=64)
        self._clock = endpoint.clock
        self._running: dict[Interruptible, RequestId | None] = {}
        self.touch()

    @property
    def expired(self) -> bool:
        return not self._running and self._clock.now_ns() > self._expires_at

    def touch(self) -> None:
        self._expires_at = self._clock.now_ns() + SESSION_IDLE_MS * 10**6

    async def run(self, request_id: RequestId | None, work: Awaitable[_T]) -> _T | None:
        """`None` if the client cancels the request or ends the session first."""
        scope = Interruptible()
        self._running[scope] = request_id
        try:
            with scope:
                return await work
            return None
        finally:
            del self._running[scope]
            self.touch()

    def cancel(self, request_id: RequestId, may_be_early: bool) -> None:
        """Over HTTP a cancel can overtake its request."""
        scopes = [scope for scope, running in self._running.items() if running == request_id]
        for scope in scopes:
            scope.interrupt()
        if may_be_early and not scopes:
            self._cancelled_early.append(request_id)

    def take_early_cancel(self, request_id: RequestId | None) -> bool:
        if found := request_id in self._cancelled_early:
            self._cancelled_early.remove(request_id)
        return found

    def end(self) -> None:
        self.updates.clear()
        for scope in self._running:
            scope.interrupt()


class Sessions:
    """Those of one endpoint over HTTP."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._by_id: dict[str, Session] = {}

    def open(self) -> Session:
        if len(self._by_id) >= MAX_OPEN:
            for session in [session for session in self._by_id.values() if session.expired]:
                self.end(session)
        if len(self._by_id) >= MAX_OPEN:
            raise RpcError(INTERNAL_ERROR, busy(MAX_OPEN, "sessions"), status=503)
        session = Session(self._endpoint)
        self._by_id[session.id] = session
        return session

    def find(self, session_id: bytes) -> Session:
        session = self._by_id.get(session_id.decode("latin-1"))
        if session is None or session.expired:
            raise invalid_request("this session has ended; send `initialize` again", 404)
        session.touch()
        return session

    def end(self, session: Session) -> None:
        del self._by_id[session.id]
        session.end()
