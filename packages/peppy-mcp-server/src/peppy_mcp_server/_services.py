"""A service as a tool: one request, answered within its deadline."""

import asyncio

from peppy_mapping import ServiceTool, from_json
from peppy_schema import Message
from peppy_wire import BadMessage, NoAnswer, Refused, Unreachable

from ._offload import convert
from ._rendering import Renderer
from ._results import Answers, TooLarge, ToolResult, unreadable_answer
from ._seams import Bridge


class ServedService:
    def __init__(self, tool: ServiceTool, bridge: Bridge) -> None:
        self.entry, self._bridge = tool.entry, bridge
        self.to_request = from_json(tool.service.request, tool.entry.restrict)
        self._answers = Answers(tool.entry.name, tool.service.response, tool.entry.max_result_bytes)
        self._renderer = None
        if tool.entry.representation:
            self._renderer = Renderer(tool.entry, tool.service.response)

    async def call(self, request: Message) -> ToolResult:
        entry = self.entry
        try:
            response = await self._bridge.call(entry.member, request, entry.deadline_ms / 1000)
        except Refused as reason:
            return ToolResult(f"`{entry.name}` failed: {reason}", "provider_error")
        except BadMessage as error:
            return unreadable_answer(entry.name, error)
        except Unreachable as error:
            text = f"`{entry.name}`: {self._too_late(error)}; nothing was sent"
            return ToolResult(text, "unreachable")
        except NoAnswer as error:
            if error.timed_out:
                return self.unanswered(self._too_late(error), "deadline_exceeded")
            return self.unanswered(str(error), "no_answer")
        if self._renderer:
            return await asyncio.to_thread(self._picture, self._renderer, response)
        return await convert(self._answers.result, response)

    def unanswered(self, cause: str, code: str) -> ToolResult:
        """The result of a request that may have been delivered."""
        if self.entry.operation == "mutating":
            cause += "; the outcome is unknown, and the call may still take effect"
        return ToolResult(f"`{self.entry.name}`: {cause}", code)

    def _picture(self, renderer: Renderer, response: Message) -> ToolResult:
        try:
            result = renderer.render(response).result
            if not result.error_code:
                return result
            cause = result.text
        except TooLarge as error:
            return error.result(self.entry.name)
        except ValueError as error:
            cause = str(error)
        # A provider that could take no picture says why in the other fields.
        rest = self._answers.result(
            {k: b"" if type(v) is bytes else v for k, v in response.items()}
        )
        shown = "" if rest.error_code else f"; without its bytes it is {rest.text}"
        return unreadable_answer(self.entry.name, cause + shown)

    def _too_late(self, cause: Exception) -> str:
        return f"deadline exceeded after {self.entry.deadline_ms} ms: {cause}"
