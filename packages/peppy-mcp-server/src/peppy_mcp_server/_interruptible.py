"""A block of a coroutine that can be ended from outside."""

import asyncio
from typing import Any


class Interruptible:
    """`asyncio.timeout(None)` can do this too, but every request enters several of these."""

    _task: asyncio.Task[Any] | None = None
    _interrupted = False

    def __enter__(self) -> None:
        self._task = asyncio.current_task()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        task, self._task = self._task, None
        if not (task and self._interrupted):
            return False
        return task.uncancel() == 0 and kind is asyncio.CancelledError  # Others' cancels go on.

    def interrupt(self) -> None:
        # Not at once: a task that cancels itself might leave the block before the cancel lands.
        asyncio.get_running_loop().call_soon(self._cancel)

    def _cancel(self) -> None:
        if self._task and not self._interrupted:
            self._interrupted = True
            self._task.cancel()
