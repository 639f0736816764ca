"""A thread that runs jobs one at a time, so that each may block."""

import operator
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any


class Worker:
    """A job is a function, or else what `handle` takes."""

    def __init__(self, name: str, handle: Callable[[Any], None] = operator.call) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._handle = handle
        self._stopped = False
        self.submit = self._jobs.put
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        """End after the job that is running. Those still queued never start."""
        self._stopped = True
        self.submit(None)

    def _run(self) -> None:
        while True:
            job = self._jobs.get()
            if self._stopped:
                return
            self._handle(job)
            del job  # It may hold a large message.
