"""Which router a call goes to, and which keys it may reach there."""

import os
from collections.abc import Sequence

import zenoh

from peppy_mcp_server import ToolFailed

from ._session import cause, config
from ._settings import BadSettings, Settings

_DEFAULT_ENDPOINT = "tcp/localhost:7447"
_MAX_KEY_BYTES = 2048  # Zenoh panics on a key of 64 KiB.


class Access:
    """Raises `BadSettings`, and its checks `ToolFailed`. None of them contacts anything."""

    def __init__(self, settings: Settings) -> None:
        self.default_endpoint = os.environ.get("ZENOH_CONNECT") or _DEFAULT_ENDPOINT
        self._routers = settings.allow_routers
        try:
            self._keys = [zenoh.KeyExpr(key) for key in settings.allow_keys]
            for endpoint in self._routers:
                config(endpoint)
        except zenoh.ZError as error:
            raise BadSettings(cause(error)) from None
        self.router_rule = _rule("Allowed routers", settings.allow_routers)
        self.key_rule = _rule("It must lie within one of", settings.allow_keys)

    def endpoint(self, connect: str | None) -> str:
        endpoint = connect or self.default_endpoint
        if self._routers and endpoint not in self._routers:
            raise ToolFailed(f"the router `{endpoint}` is not allowed.{self.router_rule}")
        return endpoint

    def check_key(self, key: str) -> None:
        if len(key.encode()) > _MAX_KEY_BYTES:
            raise ToolFailed(f"bad key expression: it is longer than {_MAX_KEY_BYTES} bytes")
        try:
            expression = zenoh.KeyExpr(key)
        except zenoh.ZError as error:
            raise ToolFailed(f"bad key expression: {cause(error)}") from None
        if self._keys and not any(allowed.includes(expression) for allowed in self._keys):
            raise ToolFailed(f"the key expression `{key}` is not allowed.{self.key_rule}")

    def shows(self, key: zenoh.KeyExpr) -> bool:
        """A reply may carry any key, if its selector says `_anyke`."""
        return not self._keys or any(allowed.intersects(key) for allowed in self._keys)


def _rule(words: str, allowed: Sequence[str]) -> str:
    return f" {words}: {', '.join(f'`{each}`' for each in allowed)}." if allowed else ""
