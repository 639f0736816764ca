"""The daemon's own folder in Peppy's home. Whoever can enter it can start processes."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from peppy_schema import peppy_home

from .._errors import StackError

_MAX_NAME = 255


def folder() -> Path:
    """Apart from the caches, which may be deleted at any time."""
    return peppy_home().absolute() / "mcp_exposure_daemon"


def state_file() -> Path:
    """The one of this name in the home itself belongs to Peppy's daemon."""
    return folder() / "daemon_state.json5"


def built_in_folder(name: str) -> Path:
    """Shared with Peppy. Many exposures give a node a longer name than a folder can have."""
    if len(name) > _MAX_NAME:
        name = f"{name[: _MAX_NAME - 17]}_{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"
    return folder().parent / "built_in" / name


def private_folder() -> Path:
    """The folder, made if need be, and closed to other users."""
    path = folder()
    if not str(path).isprintable():
        raise StackError(f"the path of the home, {path.parent}, is not printable UTF-8")
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.stat().st_uid != os.geteuid():
            raise StackError(f"{path} belongs to another user; give yourself a PEPPY_HOME")
        path.chmod(0o700)
    except OSError as error:
        raise StackError(f"cannot use {path}: {error.strerror}") from None
    return path


def take_lock() -> IO[str] | None:
    """`None` while a daemon has it. The system frees the lock of one that is killed."""
    file = (private_folder() / "daemon.lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


@contextmanager
def socket_path() -> Iterator[str]:
    """A path to the control socket. It may have only about 100 bytes, so it goes by a link."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        os.symlink(private_folder(), f"{scratch}/daemon")
        yield f"{scratch}/daemon/control.sock"
