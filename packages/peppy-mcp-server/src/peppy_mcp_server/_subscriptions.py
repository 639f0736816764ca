"""Tells listeners which resources and tasks changed."""

import asyncio
from collections.abc import AsyncIterator, Iterable

from ._jsonrpc import INTERNAL_ERROR, RpcError
from ._limits import MAX_OPEN


class Subscription:
    """Changes are a set, not a queue, so a listener that never reads costs nothing more."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = frozenset(keys)
        self._changed: dict[str, None] = {}
        self._wake = asyncio.Event()
        self._ended = False

    async def changes(self) -> AsyncIterator[str]:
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
        self._open: set[Subscription] = set()
        self._by_key: dict[str, set[Subscription]] = {}

    def open(self, keys: Iterable[str]) -> Subscription:
        if len(self._open) >= MAX_OPEN:
            raise RpcError(INTERNAL_ERROR, f"the limit of {MAX_OPEN} open streams is reached")
        subscription = Subscription(keys)
        self._open.add(subscription)
        for key in subscription.keys:
            self._by_key.setdefault(key, set()).add(subscription)
        return subscription

    def close(self, subscription: Subscription) -> None:
        self._open.remove(subscription)
        for key in subscription.keys:
            self._by_key[key].remove(subscription)
            if not self._by_key[key]:
                del self._by_key[key]

    def tell(self, key: str) -> None:
        for subscription in self._by_key.get(key, ()):
            subscription.tell(key)

    def end_all(self) -> None:
        for subscription in self._open:
            subscription.end()
