"""A goal as its worker sees it."""

import threading
from collections.abc import Callable

from peppy_schema import Message


class Goal:
    """What an action's function is given.

    The goal ends as cancelled if the function returns after it has seen a cancel, through
    `cancelled` or `sleep`. One that never saw it ran to its end, and so completes.
    """

    def __init__(self, request: Message, cancel: threading.Event, send: Callable[[Message], None]):
        self.request = request
        self._cancel, self._send = cancel, send
        self._saw_cancel = False

    @property
    def cancelled(self) -> bool:
        """Whether the work should stop."""
        self._saw_cancel = self._cancel.is_set()
        return self._saw_cancel

    def sleep(self, seconds: float) -> bool:
        """Pause, waking early on a cancel. True if the work may go on."""
        self._cancel.wait(seconds)
        return not self.cancelled

    def feedback(self, message: Message) -> None:
        self._send(message)
