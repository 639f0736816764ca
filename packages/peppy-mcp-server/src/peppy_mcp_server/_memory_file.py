"""Where an image is encoded to.

Pillow holds the GIL, and so every cancel, unless it writes a JPEG to a descriptor. And a file that
cannot grow stops an encoder as soon as its work is known to be too large.
"""

import fcntl
import io
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO

# Pillow overlooks a write that is cut short. With room for one more, that file is still too large.
_LONGEST_WRITE = 2**18
_ANY_PICTURE = 2**30  # Only what is written takes memory.


def written(write: Callable[[IO[bytes]], None], room: int | None) -> bytes | None:
    """All that `write` writes, or `None` if that is more than `room` bytes. Raises `ValueError`."""
    try:
        with _open(room) as file:
            write(file)
            size = file.tell()
            file.seek(0)
            return file.read(size) if room is None or size <= room else None
    except PermissionError:
        return None
    except OSError as error:
        raise ValueError(f"the frame cannot be encoded: {error}") from None


def _open(room: int | None) -> IO[bytes]:
    """Its whole size is claimed now, so that a limit such as `ulimit -f` cannot cut a picture."""
    with suppress(AttributeError, OSError), ExitStack() as on_failure:
        descriptor = os.memfd_create("frame", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        on_failure.callback(os.close, descriptor)
        os.ftruncate(descriptor, _ANY_PICTURE if room is None else room + _LONGEST_WRITE + 1)
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
        on_failure.pop_all()
        return open(descriptor, "w+b")
    return io.BytesIO()  # Not Linux, or past such a limit. This is only slower.
