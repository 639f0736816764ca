"""Who makes a call, and the hook that may refuse it."""

import inspect
import logging
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from peppy_mapping import InvalidValue
from peppy_wire import Refused

from ._profiles import Profile

logger = logging.getLogger("peppy.server")

_MAX_NAME = 100


class Origin(Struct):
    """What a transport knows of a message."""

    transport: Literal["http", "stdio"]
    address: str | None = None
    authorization: str | None = None


class Caller(Struct):
    profile: Profile
    origin: Origin
    client: str | None = None
    follows_tasks: bool = False
    can_ask: bool = False
    """It can put a form to its user."""
    request_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Call:
    """What middleware sees: a call whose arguments are valid, before anything is sent."""

    endpoint: str
    """Its path."""
    tool: str
    """As the exposure writes it, in any profile. For a read, the name of the resource."""
    arguments: dict[str, Any]
    authorization: str | None = field(repr=False)
    """The value of that HTTP header."""
    transport: Literal["http", "stdio"]
    client: str | None
    """The name and version that the client claims."""
    is_read: bool = False
    """A `resources/read`."""


Middleware = Callable[[Call], Awaitable[None] | None]
"""Raises `Refused` to refuse. It runs on the event loop, so it must not block."""


class Denied(Exception):
    """A call of which nothing was sent. Its text is meant for the model."""

    def __init__(self, code: str, problem: str, invalid: InvalidValue | None = None) -> None:
        super().__init__(f"{problem}; nothing was sent" + (f":\n{invalid}" if invalid else ""))
        self.code, self.issues = code, invalid.issues if invalid else ()


async def consult(middleware: Middleware, call: Call) -> None:
    """Raises `Denied`, also if the middleware fails."""
    try:
        result: object = middleware(call)
        if inspect.isawaitable(result):
            result = await result
        if result is not None:  # A returned `False` must not pass for consent.
            raise TypeError("middleware returns nothing, and raises `Refused` to refuse")
    except Refused as reason:
        raise Denied("refused", f"refused: {reason}") from None
    except Exception:
        report = traceback.format_exc()
        for secret in (call.authorization or "").split()[-1:]:  # A `KeyError` would quote it.
            report = report.replace(secret, "[hidden]")
        logger.error("the middleware failed on `%s`: %s", call.tool, report)
        raise Denied("refused", "refused: the server's middleware failed") from None


def client_name(info: Any) -> str | None:
    """From a `clientInfo`, whatever its size and form."""
    said = [info.get("name"), info.get("version")] if type(info) is dict else []
    return " ".join(part[:_MAX_NAME] for part in said if type(part) is str) or None
