"""An endpoint for another package's own tools, which are plain functions and need no catalog."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jsonschema_rs
import msgspec

from peppy_mapping import Catalog, InvalidValue, Issue

from ._calls import Caller, Denied
from ._endpoint import Endpoint
from ._jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, RpcError, encode, without
from ._profiles import Profile
from ._results import ToolResult
from ._subscriptions import SHUTTING_DOWN

_GRACE_SECS = 1.0


class ToolFailed(RpcError):
    """A plain tool could not do its work. The client gets an internal error with this text."""

    def __init__(self, message: str) -> None:
        super().__init__(INTERNAL_ERROR, message)


@dataclass(frozen=True, slots=True)
class PlainTool:
    name: str
    description: str
    input_schema: dict[str, Any]
    run: Callable[[dict[str, Any]], Coroutine[Any, Any, str]]
    """From arguments that fit the schema to the text of the answer. Raises `ToolFailed`.

    It is cancelled when the client cancels the call or leaves.
    """
    annotations: Mapping[str, bool] = field(default_factory=dict)


class _Text(ToolResult):
    def to_json(self) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": self.text}]}


class Toolbox(Endpoint):
    """Serves the same tools in every profile, and nothing else. Create it on the event loop."""

    def __init__(
        self, name: str, version: str, title: str, instructions: str, tools: Iterable[PlainTool]
    ) -> None:
        super().__init__(Catalog(name, version, title, instructions, {}, (), (), ()), {})
        self.capabilities = {"tools": {}}
        self._plain = {tool.name: tool for tool in tools}
        self._validators = {
            name: jsonschema_rs.Draft202012Validator(tool.input_schema, mask="the value")
            for name, tool in self._plain.items()
        }
        self._running: set[asyncio.Task[str]] = set()

    async def call(
        self, name: str, arguments: Any, caller: Caller, asking: str | None = None
    ) -> ToolResult:
        if name not in self._plain:
            raise RpcError(INVALID_PARAMS, f"unknown tool `{name}`")
        if self._closing:
            raise ToolFailed(SHUTTING_DOWN)
        # Some hosts send a null for each argument that the model left out.
        given = {key: value for key, value in arguments.items() if value is not None}
        invalid = InvalidValue(map(_issue, self._validators[name].iter_errors(given)))
        if invalid.issues:
            denied = Denied("invalid_arguments", f"invalid arguments for `{name}`", invalid)
            return ToolResult(str(denied), denied.code, denied.issues)
        work = asyncio.create_task(self._plain[name].run(given))
        self._running.add(work)
        work.add_done_callback(self._running.discard)
        try:
            await asyncio.wait([work])
        finally:
            work.cancel()
        if work.cancelled():
            raise ToolFailed(SHUTTING_DOWN)
        return _Text(work.result())

    async def close(self) -> None:
        """Refuse new calls, give those that run a moment to end, and cancel the rest."""
        await super().close()
        if self._running:
            _, late = await asyncio.wait(self._running, timeout=_GRACE_SECS)
            for work in late:
                work.cancel()

    def _tool_list(self, profile: Profile, unknown_keys: frozenset[str]) -> msgspec.Raw:
        described = (_describe(tool) for tool in self._plain.values())
        return msgspec.Raw(encode([without(unknown_keys, tool) for tool in described]))


def _issue(error: jsonschema_rs.ValidationError) -> Issue:
    return Issue("".join(f"/{step}" for step in error.instance_path), error.message)


def _describe(tool: PlainTool) -> dict[str, Any]:
    described = {"name": tool.name, "description": tool.description}
    return {**described, "inputSchema": tool.input_schema, "annotations": dict(tool.annotations)}
