"""The limits of an endpoint."""

MAX_HEAD_BYTES = 64 * 1024
HEAD_TOO_LARGE = "the headers are larger than the limit of 64 KiB"

MAX_BODY_BYTES = 16 * 1024 * 1024
TOO_LARGE = "the request is larger than the limit of 16 MiB"

MAX_HELD_BYTES = 256 * 1024 * 1024
"""For each of: request bodies in flight, the arguments of live tasks, the results of ended ones."""
SMALL_BYTES = 64 * 1024
"""A request of this size always has room, so that large ones cannot keep a cancel out."""

MAX_BATCH = 100
MAX_PIXELS = 64_000_000

MAX_OPEN = 1024
"""For each of: calls in flight, live tasks, open streams and sessions."""
MAX_ENDED_TASKS = 10_000

SESSION_IDLE_MS = 3_600_000


def busy(limit: object, what: str) -> str:
    return f"the limit of {limit} {what} is reached"
