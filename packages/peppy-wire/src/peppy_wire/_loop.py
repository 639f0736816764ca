"""From Zenoh's threads to an event loop, which they can outlive."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from zenoh.handlers import Callback

from ._session import direct


def call_soon(loop: asyncio.AbstractEventLoop, callback: Any, *args: Any) -> None:
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *args)


def on_loop(
    loop: asyncio.AbstractEventLoop,
    callback: Callable[[Any], object],
    drop: Callable[[], object] | None = None,
) -> "Callback[Any]":
    """A handler whose functions run on the loop.

    With uvloop no Python function runs on Zenoh's thread. There each would map and unmap a stack,
    which takes longer than all the rest.
    """
    hand_over = loop.call_soon_threadsafe
    on_drop = partial(hand_over, drop) if drop else None
    return direct(partial(hand_over, callback), on_drop)  # type: ignore[arg-type]


def _is_news(record: logging.LogRecord) -> bool:
    """Zenoh logs what a handler raises, and those of `on_loop` cannot catch this."""
    return not record.exc_info or str(record.exc_info[1]) != "Event loop is closed"


logging.getLogger("zenoh.handlers").addFilter(_is_news)
