"""Running coroutines side by side, with none left running afterwards."""

import asyncio
from collections.abc import Coroutine, Iterable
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


def cancel_once(task: asyncio.Task[Any] | None) -> None:
    """A second cancel would cut its clean-up short."""
    if task and not task.cancelling():
        task.cancel()


async def _cancel(tasks: list[asyncio.Task[T]]) -> None:
    for task in tasks:
        cancel_once(task)
    await asyncio.gather(*tasks, return_exceptions=True)
