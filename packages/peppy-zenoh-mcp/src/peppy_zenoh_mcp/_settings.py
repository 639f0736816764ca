"""What the operator chooses when starting the server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Decoder = Callable[[str, bytes], dict[str, Any] | None]
"""From a key and a payload to a message of JSON values and `bytes`.

It gives `None` for a key that it does not know, and raises `ValueError` for a bad payload.
"""


class BadSettings(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Settings:
    read_only: bool = False
    """Leave out `zenoh_put`."""
    allow_keys: Sequence[str] = ()
    """If there are any, a call's key expression must lie within one of them."""
    allow_routers: Sequence[str] = ()
    """If there are any, a call's endpoint must be one of them."""
    msg_dirs: Sequence[Path] = ()
    """Folders with the `.msg` files of ROS 2 types that are not standard."""
    new_decoder: Callable[[], Decoder] | None = None
    """Gives each call a decoder for keys that are not ROS 2's."""
    max_items: int = 256
    max_answer_bytes: int = 2**20
