"""The five tools as a client sees them: their arguments, defaults and clamps."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import zenoh

from peppy_mcp_server import PlainTool

from ._access import Access
from ._inbox import Inbox
from ._operations import Operations
from ._session import in_session
from ._settings import Settings

logger = logging.getLogger("peppy.zenoh")

_READS = {"readOnlyHint": True, "destructiveHint": False}
_WRITES = {"readOnlyHint": False, "destructiveHint": True}


class _Argument(NamedTuple):
    type: str
    description: str
    default: Any = None
    """Without one, it is required."""
    clamp: tuple[int, int] | None = None

    def schema(self) -> dict[str, Any]:
        """A value outside the clamp is no mistake, so the schema has no bounds."""
        clamp = " Clamped to {}..{}.".format(*self.clamp) if self.clamp else ""
        default = {} if self.default is None else {"default": self.default}
        return {"type": self.type, "description": self.description + clamp, **default}

    def value(self, given: Any) -> Any:
        value = self.default if given is None else given
        return max(self.clamp[0], min(value, self.clamp[1])) if self.clamp else value


def tools(settings: Settings) -> list[PlainTool]:
    """Raises `BadSettings`."""
    access = Access(settings)
    router = f"The router's endpoint, as `tcp/HOST:PORT`.{access.router_rule}"
    connect = _Argument("string", router, access.default_endpoint)
    wildcards = f"`*` stands for one segment and `**` for any number.{access.key_rule}"
    keys = _Argument("string", f"A key expression, such as `0/scan`. {wildcards}", "**")
    duration = _Argument("number", "How long to listen, in seconds.", 3, (1, 30))

    def tool(
        operation: Callable[..., str], hints: dict[str, bool], text: str, **arguments: _Argument
    ) -> PlainTool:
        name = f"zenoh_{operation.__name__}"

        async def run(given: dict[str, Any]) -> str:
            values = {key: each.value(given.get(key)) for key, each in arguments.items()}
            endpoint = access.endpoint(given.get("connect"))
            if "selector" in values:
                access.check_key(values["selector"].partition("?")[0])
            if "key" in values:
                access.check_key(values["key"])

            def work(session: zenoh.Session, inbox: Inbox) -> str:
                return operation(Operations(settings, access, endpoint, session, inbox), **values)

            logger.debug("%s at %s: %.200s", name, endpoint, values)
            return await in_session(endpoint, work)

        return PlainTool(name, text, _schema(arguments | {"connect": connect}), run, hints)

    info = tool(
        Operations.info,
        _READS,
        "Connect to a Zenoh router. Gives the id of our session and the admin keys of the routers.",
    )
    get = tool(
        Operations.get,
        {},  # A queryable may act on a query, so nothing is promised.
        "Send a Zenoh query, and give the decoded replies of storages, queryables or routers.",
        selector=_Argument(
            "string", f"A key expression with optional `?parameters`: `@/*/router`. {wildcards}"
        ),
        timeout_ms=_Argument("integer", "How long to wait for replies.", 3000, (1, 30_000)),
    )
    put = tool(
        Operations.put,
        _WRITES,
        "Publish text as UTF-8 on a Zenoh key. Whatever subscribes to it may act on it.",
        key=_Argument("string", f"The key to publish on.{access.key_rule}"),
        value=_Argument("string", "The text to publish."),
    )
    subscribe = tool(
        Operations.subscribe,
        _READS,
        "Listen to Zenoh keys or ROS 2 topics for a few seconds, and give the decoded samples.",
        key=keys,
        duration_secs=duration,
        max_samples=_Argument("integer", "Stop after this many samples.", 100, (1, 2000)),
    )
    list_keys = tool(
        Operations.list_keys,
        _READS,
        "Listen for a few seconds, and give each key with its ROS 2 type and number of samples. "
        "A ROS 2 topic that is declared but silent has 0 samples.",
        key=keys,
        duration_secs=duration,
    )
    return [info, get, *([] if settings.read_only else [put]), subscribe, list_keys]


def _schema(arguments: dict[str, _Argument]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: each.schema() for name, each in arguments.items()},
        "required": [name for name, each in arguments.items() if each.default is None],
        "additionalProperties": False,  # A misspelt `connect` must not publish to another router.
    }
