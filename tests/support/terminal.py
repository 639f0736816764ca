"""Runs `peppy` on a terminal of its own."""

import fcntl
import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

from .processes import PEPPY


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self.descriptor, self.screen = process, descriptor, b""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def until(self, words):
        while words.encode() not in self.screen:
            assert self._read(), self.screen

    def rest(self):
        """All that it has shown, once the process has ended."""
        while self._read():
            pass
        self.process.wait(20)
        assert b"Traceback" not in self.screen
        return self.screen.decode().replace("\r\n", "\n")

    def hang_up(self):
        os.close(self.descriptor)
        self.descriptor = None

    def _read(self):
        assert select.select([self.descriptor], [], [], 30)[0], self.screen
        with suppress(OSError):
            self.screen += (more := os.read(self.descriptor, 65536))
            return more


@contextmanager
def on_a_terminal(*arguments, program=PEPPY, cwd=None, **variables):
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen(
        [program, *map(str, arguments)],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        cwd=cwd,
        env=environment | variables,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    ) as process:
        os.close(theirs)
        terminal = Terminal(process, ours)
        try:
            yield terminal
        finally:
            process.kill()
            if terminal.descriptor is not None:
                terminal.hang_up()


def screen(*arguments, **variables):
    with on_a_terminal(*arguments, **variables) as terminal:
        return terminal.rest()
