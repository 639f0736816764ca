"""Writing into Peppy's home folder, which an installed Peppy and other processes may share."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from peppy_schema import peppy_home


class RepositoryError(Exception):
    """A repository could not be listed, changed or read."""


def own_folder() -> Path:
    """Peppy's `cache/` has formats of its own, so we never write there."""
    return peppy_home() / "mcp_exposure"


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """A reader sees the old file or the new one, however we end. `mode` is for a new file."""
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(scratch, "xb", opener=partial(os.open, mode=mode)) as file:
            with suppress(FileNotFoundError):
                os.chmod(scratch, path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, path)
    except OSError as error:
        with suppress(OSError):
            scratch.unlink()
        raise RepositoryError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def locked(name: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """One process at a time. The system frees the lock of one that is killed."""
    path = own_folder() / f"{name}.lock"
    try:
        # Private, because the caches may hold documents of private repositories.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        raise RepositoryError(f"cannot write {path}: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
