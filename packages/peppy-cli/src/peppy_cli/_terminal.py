"""What depends on a terminal: colour, a line that is redrawn, a question, and a user who leaves."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

import click


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def styled(text: str, **style: Any) -> str:
    """For `click.echo`, which removes colour from all but a terminal."""
    from peppy_schema import printable

    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return printable(text) if plain else click.style(printable(text), **style)


class StatusLine:
    """On standard error. A terminal shows only the latest text; a log gets each."""

    def __init__(self) -> None:
        self.redraws = is_terminal(sys.stderr) and os.environ.get("TERM") != "dumb"
        self._shown = False

    def show(self, text: str) -> None:
        from shutil import get_terminal_size

        from peppy_schema import printable

        if self.redraws:
            line = printable(text[:1000])[: get_terminal_size().columns - 1]
            click.echo(f"\r\x1b[K{line}", err=True, nl=False)
            self._shown = True
        else:
            click.echo(printable(text), err=True)

    def clear(self) -> None:
        if self._shown:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._shown = False

    def ask(self, prompt: str, on_answer: Callable[[bool], None]) -> None:
        """Returns at once, since what was asked about may end first. Only a typed yes is one."""

        def wait() -> None:
            line = b""
            with suppress(OSError):
                line = os.read(0, 4096)  # Unlike `input`, this holds no lock while Python exits.
            on_answer(line.endswith(b"\n") and line.strip().lower() in (b"y", b"yes"))

        from termios import TCIFLUSH, error, tcflush

        try:
            tcflush(0, TCIFLUSH)  # What was typed or pasted before the question is no answer to it.
        except error:  # The terminal has gone.
            return on_answer(False)
        self._shown = self.redraws  # So that a prompt which gets no answer is cleared.
        click.echo(f"{prompt} [y/N] ", err=True, nl=False)
        threading.Thread(target=wait, name="asking", daemon=True).start()


class Departure:
    """Calls `react` in the main thread on a signal to stop, or when our output loses its reader."""

    def __init__(self, react: Callable[[], None], *more_signals: int) -> None:
        self.signal: int | None = None
        self.react = react
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        hangup = [] if under_nohup else [signal.SIGHUP]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hangup, *more_signals):
            signal.signal(number, self._on_signal)
        threading.Thread(target=self._watch_output, name="output", daemon=True).start()

    def complete(self) -> None:
        """End as the signal would have. Only then does a shell stop the loop that runs us."""
        if self.signal and self.signal not in (signal.SIGPIPE, signal.SIGTSTP):
            signal.signal(self.signal, signal.SIG_DFL)
            signal.raise_signal(self.signal)

    def _on_signal(self, number: int, _: object) -> None:
        self.signal = self.signal or number
        self.react()

    def _watch_output(self) -> None:
        outputs = select.poll()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            outputs.register(stream, 0)  # A hang-up is always reported.
        if any(event != select.POLLNVAL for _, event in outputs.poll()):
            self.signal = self.signal or signal.SIGPIPE
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
