"""The lists, reads and calls of one endpoint."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from ._answer import Answer, of_read
from ._connection import TIMEOUT_SECS, ClientError, Connection, ServerError, understood
from ._tool_call import ToolCall
from ._updates import Updates

NOT_FRESH = -32603
"""The code of a read that finds no fresh snapshot."""

_METHOD_NOT_FOUND = -32601
_FIRST_MESSAGE_SECS = 2.0
_RETRY_SECS = 0.05
_CHECK_SECS = 5.0
_MAX_PAGES = 10_000


class Client:
    """Every method raises `ClientError`. `timeout` bounds each wait but that for a tool."""

    def __init__(self, url: str, token: str | None = None, timeout: float = TIMEOUT_SECS) -> None:
        self.connection = Connection(url, token, timeout)

    def resources(self) -> list[dict[str, Any]]:
        return self._list("resources", "name", "uri")

    def tools(self) -> list[dict[str, Any]]:
        return self._list("tools", "name")

    def read(self, name: str) -> Answer:
        """The snapshot of a resource, by its name or URI. One that is not fresh gets a moment."""
        uri, deadline = self._uri(name), time.monotonic() + _FIRST_MESSAGE_SECS
        while True:
            try:
                return self._read(uri)[0]
            except ServerError as error:
                if error.code != NOT_FRESH or time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECS)

    def watch(self, name: str, on_silence: Callable[[str], None]) -> Iterator[Answer]:
        """The present snapshot and each later one, or the newest if several have come.

        `on_silence` is told why, each time that the resource stops being fresh.
        """
        uri = self._uri(name)
        with Updates(self.connection, [uri]) as updates:
            last, silent, is_new = None, False, True
            while not updates.ending:
                try:
                    answer, fresh_secs = self._read(uri)
                except ServerError as error:
                    if error.code != NOT_FRESH:
                        raise
                    if not silent:
                        on_silence(str(error))
                    silent, overtaken, fresh_secs = True, False, _CHECK_SECS
                else:
                    # An update that came during the read may be of the snapshot that it gave.
                    overtaken = updates.changed.is_set()
                    if is_new or silent or answer != last:
                        yield answer
                    last, silent = answer, False
                # With no update, the next read tells a stale resource, or a server that hangs.
                changed = updates.changed.wait(min(max(fresh_secs, 0) + 0.1, _CHECK_SECS))
                is_new = changed and not overtaken
                updates.changed.clear()
            raise updates.ending

    def call(self, name: str, arguments: dict[str, Any]) -> ToolCall:
        """A call that is sent on entering its `with` block."""
        tool = self._find("tool", name, self.tools())
        hints = tool.get("annotations")
        read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
        return ToolCall(self.connection, tool["name"], arguments, read_only)

    def _read(self, uri: str) -> tuple[Answer, float]:
        result = self.connection.request("resources/read", {"uri": uri})
        with understood():
            return of_read(result), result.get("ttlMs", 0) / 1000

    def _uri(self, name: str) -> str:
        uri: str = self._find("resource", name, self.resources())["uri"]
        return uri

    def _find(self, kind: str, name: str, listed: list[dict[str, Any]]) -> dict[str, Any]:
        for each in listed:
            if name in (each["name"], each.get("uri")):
                return each
        from peppy_schema import did_you_mean  # Slow to import, and seldom needed.

        others = self.tools() if kind == "resource" else self.resources()
        if any(each["name"] == name for each in others):
            instead = "a tool: call it" if kind == "resource" else "a resource: read it"
            raise ClientError(f"`{name}` is {instead}")
        names = [each["name"] for each in listed]
        hint = did_you_mean(name, names) or f"it has {', '.join(names[:20]) or 'none'}"
        raise ClientError(f"the endpoint has no {kind} `{name}`; {hint}")

    def _list(self, kind: str, *required: str) -> list[dict[str, Any]]:
        listed: list[dict[str, Any]] = []
        params: dict[str, Any] = {}
        for _ in range(_MAX_PAGES):
            try:
                page = self.connection.request(f"{kind}/list", params)
            except ServerError as error:
                if error.code == _METHOD_NOT_FOUND:
                    return []
                raise
            with understood():
                if any(type(each[key]) is not str for each in page[kind] for key in required):
                    raise TypeError(f"one of its {kind} has a name that is no string")
                listed += page[kind]
                if not page.get("nextCursor"):
                    return listed
                params = {"cursor": page["nextCursor"]}
        raise ClientError(f"the server's list of {kind} does not end")
