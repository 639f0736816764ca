"""What can go wrong on the wire."""


class WireError(Exception):
    """The base of this package's errors. Its text is meant for a person."""


class BadMessage(WireError):
    """A value or a payload does not fit its message format or envelope."""


class Unreachable(WireError):
    """Nobody offered the member in time. Nothing was sent."""


class NoAnswer(WireError):
    """A request was sent and not answered, so it may or may not have run."""

    def __init__(self, message: str, *, timed_out: bool) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class Refused(WireError):
    """A handler raises this to fail a request or reject a goal; its consumer gets the reason."""
