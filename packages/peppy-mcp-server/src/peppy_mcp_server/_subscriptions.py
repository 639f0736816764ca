"""Tells listeners which resources and tasks changed."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from ._jsonrpc import INTERNAL_ERROR, RpcError
from ._limits import MAX_OPEN, busy

SHUTTING_DOWN = "the server is shutting down"


class Subscription:
    """Changes are a set, not a queue, so a listener that never reads costs nothing more."""

    def __init__(self, by_key: dict[str, set["Subscription"]]) -> None:
        self._by_key = by_key
        self._keys: set[str] = set()
        self._changed: dict[str, None] = {}
        self._wake = asyncio.Event()
        self._ended = False

    def add(self, key: str) -> None:
        self._keys.add(key)
        self._by_key.setdefault(key, set()).add(self)

    def discard(self, key: str) -> None:
        if key in self._keys:
            self._keys.remove(key)
            self._changed.pop(key, None)
            self._by_key[key].remove(self)
            if not self._by_key[key]:
                del self._by_key[key]

    def clear(self) -> None:
        for key in list(self._keys):
            self.discard(key)

    async def changes(self) -> AsyncIterator[str]:
        """Of several streams that take changes at once, only one gets each."""
        while self._changed or not self._ended:
            if self._changed:
                key = next(iter(self._changed))
                del self._changed[key]
                yield key
            else:
                self._wake.clear()
                await self._wake.wait()

    def tell(self, key: str) -> None:
        self._changed[key] = None
        self._wake.set()

    def end(self) -> None:
        self._ended = True
        self._wake.set()


class Subscriptions:
    """Keyed by resource URI or task id."""

    def __init__(self) -> None:
        self._by_key: dict[str, set[Subscription]] = {}
        self._streams: list[Subscription] = []
        self._ended = False

    def new(self) -> Subscription:
        """One with no keys yet. Its owner clears it in the end."""
        return Subscription(self._by_key)

    @contextmanager
    def stream(self, subscription: Subscription) -> Iterator[AsyncIterator[str]]:
        """Its changes, until the server stops. Raises `RpcError`."""
        if self._ended:
            raise RpcError(INTERNAL_ERROR, SHUTTING_DOWN)
        if len(self._streams) >= MAX_OPEN:
            raise RpcError(INTERNAL_ERROR, busy(MAX_OPEN, "open streams"))
        self._streams.append(subscription)
        try:
            yield subscription.changes()
        finally:
            self._streams.remove(subscription)

    def tell(self, key: str) -> None:
        for subscription in self._by_key.get(key, ()):
            subscription.tell(key)

    def end_all(self) -> None:
        self._ended = True
        for subscription in self._streams:
            subscription.end()
