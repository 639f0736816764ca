"""The limits of an endpoint."""

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_PIXELS = 64_000_000

MAX_OPEN = 1024
"""For each of: calls in flight, live tasks and open streams."""
