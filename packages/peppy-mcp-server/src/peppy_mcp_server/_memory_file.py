"""Where an image is encoded to.

Pillow holds the GIL, and so every cancel, unless it writes a JPEG to a descriptor. And a file that
cannot grow stops an encoder as soon as its work is known to be too large.
"""

import fcntl
import io
import os
from collections.abc import Callable
from typing import IO

# Pillow overlooks a write that is cut short. With room for one more, that file is still too large.
_LONGEST_WRITE = 2**18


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
    try:
        descriptor = os.memfd_create("frame", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    except (AttributeError, OSError):  # Not Linux, or no descriptor is left. This is only slower.
        return io.BytesIO()
    if room is not None:
        os.ftruncate(descriptor, room + _LONGEST_WRITE + 1)
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    return open(descriptor, "w+b")
