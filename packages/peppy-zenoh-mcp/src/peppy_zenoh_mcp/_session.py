"""The Zenoh session of one call, on a thread of its own, since all of Zenoh's calls may block."""

import asyncio
import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress

import zenoh

from peppy_mcp_server import ToolFailed

from ._inbox import Inbox

_MAX_CALLS = 32
_OPEN_SECS = 5
_slots = threading.Semaphore(_MAX_CALLS)


async def in_session(endpoint: str, work: Callable[[zenoh.Session, Inbox], str]) -> str:
    """Raises `ToolFailed`. Cancelling it abandons the inbox, which ends the work."""
    inbox = Inbox()
    answer: Future[str] = Future()

    def run() -> None:
        # The answer goes first: a stalled router holds up the closing for 10 s.
        with ExitStack() as afterwards:
            afterwards.callback(_slots.release)
            try:
                session = _open(endpoint)
                afterwards.callback(_close, session)
                if not inbox.closed:  # A call that was cancelled meanwhile must not publish.
                    answer.set_result(work(session, inbox))
            except zenoh.ZError as error:
                answer.set_exception(ToolFailed(f"Zenoh failed at `{endpoint}`: {cause(error)}"))
            except Exception as error:
                answer.set_exception(error)
            except BaseException as panic:  # Of Rust. The call must have an answer all the same.
                answer.set_exception(ToolFailed(f"Zenoh failed at `{endpoint}`: {panic}"))

    if not _slots.acquire(blocking=False):
        raise ToolFailed(f"the limit of {_MAX_CALLS} calls in flight is reached")
    answer.set_running_or_notify_cancel()
    threading.Thread(target=run, name="zenoh call", daemon=True).start()
    try:
        return await asyncio.wrap_future(answer)
    finally:
        inbox.abandon()


def cause(error: Exception) -> str:
    """Zenoh's text, without the places in its Rust source."""
    return re.sub(r"\s+at \S+\.rs:\d+\.?", "", str(error))


def config(endpoint: str) -> zenoh.Config:
    """Raises `ZError` if that is no endpoint."""
    settings = {
        "mode": "client",
        "connect": {"endpoints": [endpoint]},
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
        "transport": {
            "unicast": {"open_timeout": _OPEN_SECS * 1000},
            "shared_memory": {"enabled": False},  # It leaves files behind if we are killed.
        },
    }
    return zenoh.Config.from_json5(json.dumps(settings))


def _open(endpoint: str) -> zenoh.Session:
    try:
        return zenoh.open(config(endpoint))
    except zenoh.ZError as error:
        raise ToolFailed(f"cannot open a Zenoh session to `{endpoint}`: {cause(error)}") from None


def _close(session: zenoh.Session) -> None:
    with suppress(zenoh.ZError):
        session.close()  # type: ignore[no-untyped-call]
