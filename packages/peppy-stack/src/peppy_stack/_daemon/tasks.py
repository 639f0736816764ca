"""Running coroutines side by side, with none left running afterwards."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def first_of(*rivals: Coroutine[Any, Any, T]) -> T:
    tasks = list(map(asyncio.create_task, rivals))
    try:
        return await next(asyncio.as_completed(tasks))
    finally:
        await _cancel(tasks)


async def all_of(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The first failure cancels the rest, and is raised as it is."""
    tasks = list(map(asyncio.create_task, work))
    try:
        return await asyncio.gather(*tasks)
    finally:
        await _cancel(tasks)


async def to_the_end(
    work: Coroutine[Any, Any, T], on_cancel: Callable[[], None] | None = None
) -> T:
    """A cancel takes effect only once the work has ended."""
    task, cancelled = asyncio.create_task(work), False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
            if on_cancel:
                on_cancel()
    if cancelled:
        task.exception()  # Else it is logged as unseen.
        raise asyncio.CancelledError
    return task.result()


async def in_thread(work: Callable[[threading.Event], T]) -> T:
    """A cancel sets the event that the work is given, and waits for it to return."""
    stop = threading.Event()
    return await to_the_end(asyncio.to_thread(work, stop), stop.set)


def cancel_once(task: asyncio.Task[Any] | None) -> None:
    """A second cancel would cut its clean-up short."""
    if task and not task.cancelling():
        task.cancel()


async def _cancel(tasks: list[asyncio.Task[T]]) -> None:
    for task in tasks:
        cancel_once(task)
    await asyncio.gather(*tasks, return_exceptions=True)
