"""What the command line asks of its daemon, what daemons ask of each other, and the replies.

A newer command must be able to stop an older daemon's stack, so `Stop` and the replies may only
gain optional fields.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct

from peppy_validate import Checkout, PlannedInstance, PlannedNode

from .._errors import StackError
from .record import Owner, Share

logger = logging.getLogger("peppy.daemon")

Say = Callable[[str], None]


class ShippedNode(Struct):
    """All that a machine with empty caches needs to run a node."""

    identity: str
    spec: dict[str, Any] | None = None
    """The pinned documents of a built-in server. Else the node is a folder with a manifest."""
    sha256: str = ""
    checkout: Checkout | None = None
    path: str = ""
    """Of the manifest, if it is not in git."""

    @classmethod
    def of(cls, node: PlannedNode) -> "ShippedNode":
        identity, manifest = node.manifest.identity, node.manifest.document
        if node.server:
            return cls(identity, node.server.to_spec())
        path = "" if node.checkout else os.path.abspath(manifest.path)
        return cls(identity, None, manifest.sha256, node.checkout, path)


class Launch(Struct, tag=True):
    installation: str
    launcher: str
    nodes: list[ShippedNode]
    waves: tuple[tuple[PlannedInstance, ...], ...]
    environment: list[tuple[bytes, bytes]]


class Prepare(Struct, tag=True):
    """Fetch and build, and leave the running stack alone."""

    nodes: list[ShippedNode]


class Start(Struct, tag=True):
    launcher: str
    wave: int
    instances: list[PlannedInstance]
    core_nodes: dict[str, str]
    """Of every instance in the stack."""


class Stop(Struct, tag=True):
    from_wave: int = 0


class Report(Struct, tag=True):
    pass


Order = Prepare | Start | Stop | Report


class Envelope(Struct):
    """An order to another daemon, which decodes it only once it knows the sender's version."""

    sender: Owner
    to: str
    installation: str
    order: msgspec.Raw


class Progress(Struct, tag=True):
    text: str


class Done(Struct, tag=True):
    share: Share | None = None


class Failed(Struct, tag=True):
    message: str


async def answer(
    work: Callable[[Say], Awaitable[Share | None]], send: Callable[[bytes], None]
) -> None:
    """Do the work, and send its progress and then its ending, each as a line."""

    def reply(message: Struct) -> None:
        send(msgspec.json.encode(message) + b"\n")

    try:
        reply(Done(await work(lambda text: reply(Progress(_encodable(text))))))
    except (StackError, OSError, msgspec.DecodeError) as error:
        reply(Failed(_encodable(str(error))))
    except asyncio.CancelledError:
        reply(Failed("the launch was cancelled"))
    except Exception as error:
        logger.exception("a request failed")
        reply(Failed(f"the daemon failed: {error!r}"))


def _encodable(text: str) -> str:
    """A file name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class Replies:
    """Reads what `answer` sends."""

    def __init__(self, say: Say) -> None:
        self._say = say
        self._ending: Done | Failed | None = None

    def feed(self, line: bytes) -> None:
        match msgspec.json.decode(line, type=Progress | Done | Failed):
            case Progress(text):
                self._say(text)
            case ending:
                self._ending = ending

    def result(self, if_cut_off: Exception) -> Share | None:
        if self._ending is None:
            raise if_cut_off
        if isinstance(self._ending, Failed):
            raise StackError(self._ending.message)
        return self._ending.share
