"""Audit events as JSON lines in a file of bounded size."""

import json
import logging
import os
import threading
import time
from collections import deque
from typing import Self

from peppy_mapping import format_time

from ._audit import Event

logger = logging.getLogger("peppy.server")

MAX_BYTES = 64 * 2**20

_MAX_WAITING = 20_000
_GATHER_SECS = 0.02
_CLOSE_SECS = 0.3


class AuditLog:
    """Call it with each event. A thread writes, since a slow disk must not delay a cancel.

    Creating it raises `OSError` if the file cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._stuck = False
        self._append("")
        self._waiting: deque[Event] = deque()
        self._lost = 0
        self._wake, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="audit", daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append(event)
        else:
            self._lost += 1
        self._wake.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._wake.set()
        self._thread.join(_CLOSE_SECS)

    def _run(self) -> None:
        told, failing = 0, False
        while self._waiting or not self._closed.is_set():
            self._wake.wait()
            self._wake.clear()
            events = [self._waiting.popleft() for _ in range(len(self._waiting))]
            lost, now = self._lost, format_time(time.time_ns())
            gap = [{"time": now, "event": "lost", "count": lost - told}] if lost > told else []
            try:
                # ASCII, so that no text of a client's can break a line or steer a terminal.
                self._append("".join(json.dumps(event) + "\n" for event in (*gap, *events)))
                told, failing = lost, False
            except OSError as error:
                if not failing:
                    logger.error("cannot write the audit log %s: %s", self._path, error.strerror)
                told, failing = told - len(events), True
            self._closed.wait(_GATHER_SECS)

    def _append(self, lines: str) -> None:
        """Opens the file each time, so that it may be moved, or shared with another server."""
        with open(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            print(lines, end="", file=file, flush=True)
            full = os.fstat(file.fileno()).st_size > MAX_BYTES
        if full:
            real = os.path.realpath(self._path)
            try:
                os.replace(real, f"{real}.1")
            except OSError as error:  # The lines are written, and so not lost.
                if not self._stuck:
                    logger.error("cannot move the full audit log aside: %s", error)
                self._stuck = True
