"""The limits of an endpoint."""

from ._jsonrpc import invalid_request

MAX_HEAD_BYTES = 64 * 1024
HEAD_TOO_LARGE = "the headers are larger than the limit of 64 KiB"

MAX_BODY_BYTES = 16 * 1024 * 1024
TOO_LARGE = "the request is larger than the limit of 16 MiB"

MAX_HELD_BYTES = 256 * 1024 * 1024
"""For each of: uploads, requests in flight, unread answers, live tasks and ended tasks."""
MAX_VALUES = 1_500_000

_SMALL_BYTES = 64 * 1024
_VALUE_BYTES = 64

MAX_BATCH = 100
MAX_PIXELS = 64_000_000

MAX_OPEN = 1024
"""For each of: calls in flight, live tasks, open streams and sessions."""
MAX_ENDED_TASKS = 10_000

SESSION_IDLE_MS = 3_600_000


def has_room(size: int, held: int) -> bool:
    """A small request always has, so that large ones cannot keep a cancel out."""
    return size <= _SMALL_BYTES or held + size <= MAX_HELD_BYTES


def weight(body: bytes) -> int:
    """About what a message takes once it is decoded. Raises `RpcError` if it holds too much."""
    values = body.count(b",") + body.count(b"[") + body.count(b"{")
    if values > MAX_VALUES:
        problem = f"the request has more than the limit of {MAX_VALUES} commas and brackets"
        raise invalid_request(problem, 413)
    return 2 * len(body) + _VALUE_BYTES * values


def busy(limit: object, what: str) -> str:
    return f"the limit of {limit} {what} is reached"


def no_room(what: str) -> str:
    """Why `has_room` said no."""
    return busy(f"{MAX_HELD_BYTES >> 20} MiB", f"of {what}")
