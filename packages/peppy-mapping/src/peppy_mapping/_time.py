"""RFC 3339 text to and from nanoseconds since 1970."""

from datetime import UTC, datetime, timedelta

from rfc3339_validator import validate_rfc3339

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_SECOND = timedelta(seconds=1)


def parse_time(text: str) -> int:
    """Raises `ValueError` with what the text must be."""
    text = text.upper()  # RFC 3339 allows `t` and `z`.
    if not (text.isascii() and text.isprintable() and validate_rfc3339(text)):
        raise ValueError('an RFC 3339 time such as "2026-08-21T12:00:00Z"')
    # `datetime` stops at microseconds, so the fraction is read apart.
    fraction = text[20 : -1 if text[-1] == "Z" else -6].rstrip("0")
    if len(fraction) > 9:
        raise ValueError("a time no finer than a nanosecond")
    seconds = (datetime.fromisoformat(text) - _EPOCH) // _SECOND
    return seconds * 10**9 + int(fraction.ljust(9, "0"))


def format_time(nanoseconds: int) -> str:
    """Raises `ValueError` for a time that RFC 3339 cannot write."""
    seconds, fraction = divmod(nanoseconds, 10**9)
    try:
        moment = _NAIVE_EPOCH + seconds * _SECOND
    except OverflowError:
        raise ValueError(f"the time {seconds} s lies outside the years 1 to 9999") from None
    return f"{moment.isoformat()}.{fraction:09d}Z"
