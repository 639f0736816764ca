"""A thread that runs jobs one at a time, so that each may block."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Worker:
    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._stopped = False
        self.submit = self._jobs.put
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        """End after the job that is running. Those still queued never start."""
        self._stopped = True
        self.submit(lambda: None)

    def _run(self) -> None:
        while True:
            job = self._jobs.get()
            if self._stopped:
                return
            job()
            del job  # It may hold a large message.
