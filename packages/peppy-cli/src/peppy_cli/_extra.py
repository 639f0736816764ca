"""What the commands of the `serve` extra share."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec

import click

from ._options import failure


@contextmanager
def needs_stack() -> Iterator[None]:
    if find_spec("peppy_stack") is None:
        raise click.ClickException(
            "this command needs the `serve` extra: reinstall from the same source "
            "as `peppy-cli[serve]`"
        )
    from peppy_stack import StackError

    try:
        yield
    except (StackError, OSError) as error:
        raise failure(error) from None


@contextmanager
def serving() -> Iterator[None]:
    """For a command that runs until a signal."""
    from peppy_schema import printable

    class OneLine(logging.Formatter):
        """Providers choose some of the text that we log."""

        def formatMessage(self, record: logging.LogRecord) -> str:
            return printable(super().formatMessage(record))

    # A standard descriptor that is closed would be reused, and libuv aborts on closing one.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("peppy.daemon").setLevel(logging.INFO)
    with needs_stack():
        yield
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # All has stopped; `uv run` repeats a signal.

    from peppy_wire import still_closing

    if still_closing():
        with suppress(OSError, ValueError, AttributeError):  # It may be closed, or absent.
            sys.stdout.flush()
        os._exit(0)
