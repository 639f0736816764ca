"""The limits of an endpoint."""

MAX_BODY_BYTES = 16 * 1024 * 1024
TOO_LARGE = "the request is larger than the limit of 16 MiB"

MAX_BATCH = 100
MAX_PIXELS = 64_000_000

MAX_OPEN = 1024
"""For each of: calls in flight, live tasks, open streams and sessions."""

SESSION_IDLE_MS = 3_600_000
