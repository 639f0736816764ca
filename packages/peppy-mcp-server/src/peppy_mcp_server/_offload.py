"""Keeps long conversions off the event loop, where they would hold up every cancel."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")

_FEW_ITEMS = 2000


async def convert(converter: Callable[[Any], _T], value: Any) -> _T:
    """A small value is converted here, since a thread costs more than it does."""
    budget, waiting = _FEW_ITEMS, [value]
    while waiting:
        item = waiting.pop()
        if type(item) is dict or type(item) is list:
            if (budget := budget - len(item)) < 0:
                return await asyncio.to_thread(converter, value)
            waiting += item.values() if type(item) is dict else item
    return converter(value)
