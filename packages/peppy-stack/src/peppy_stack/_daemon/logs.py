"""Log files. A process writes straight to its own, so that it can outlive the daemon."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_MAX_BYTES = 16 * 1024 * 1024
_TAIL_BYTES = 16 * 1024


def begin(log: Path) -> BinaryIO:
    """An empty log. The one before it is kept beside it."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        log.replace(f"{log}.1")
    return log.open("ab")


def rotate(log: Path) -> None:
    """Move a long log aside, by copying, because its writer keeps it open."""
    with suppress(OSError):
        if log.stat().st_size > _MAX_BYTES:
            end = _end(log, _MAX_BYTES)
            os.truncate(log, 0)
            with log.open("ab") as file:
                file.write(end[-_TAIL_BYTES:])  # So that `tail` still has something to show.
            Path(f"{log}.1").write_bytes(end[:-_TAIL_BYTES])


def tail(log: Path, count: int = 20) -> list[str]:
    try:
        return _end(log, _TAIL_BYTES).decode(errors="replace").splitlines()[-count:]
    except OSError:
        return []


def quoted(log: Path) -> str:
    """The end of a log, to follow the first line of an error."""
    lines = [f"  {line}" for line in tail(log)]
    return "\n".join([f"The end of {log}:", *lines]) if lines else f"Its log, {log}, is empty."


def _end(log: Path, size: int) -> bytes:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
        return file.read(size)
