"""What a tool call gives back: an answer that fits its output schema, or a readable error."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import msgspec

from peppy_mapping import Issue, NotFinite, to_json
from peppy_schema import Message, MessageFormat

from ._jsonrpc import encode


class ToolResult(msgspec.Struct):
    text: str
    """The answer as JSON, or what went wrong."""
    error_code: str | None = None
    issues: Iterable[Issue] = ()
    frame: msgspec.Raw | None = None
    """A content block that holds the answer's frame, which `text` then lacks."""

    def to_json(self) -> dict[str, Any]:
        result: dict[str, Any] = {"content": [{"type": "text", "text": self.text}]}
        if self.frame is not None:  # Given `structuredContent`, some hosts drop the picture.
            result["content"].insert(0, self.frame)
        elif self.error_code is None:
            result["structuredContent"] = msgspec.Raw(self.text)
        else:
            error = {"code": self.error_code, "issues": [asdict(issue) for issue in self.issues]}
            result |= {"isError": True, "_meta": {"peppy/error": error}}
        return result


class TooLarge(ValueError):
    def __init__(self, size: int, limit: int | None, when: str = "") -> None:
        self.problem = f"is {size} bytes{when}, above `max_result_bytes` of {limit}"
        super().__init__(f"it {self.problem}")

    def result(self, tool: str) -> ToolResult:
        return ToolResult(f"`{tool}` ran, but its answer {self.problem}", "result_too_large")


def unreadable_answer(tool: str, cause: object) -> ToolResult:
    return ToolResult(f"`{tool}` ran, but its answer cannot be read: {cause}", "unreadable_answer")


class Answers:
    """Turns a provider's messages into the results of one tool."""

    def __init__(self, tool: str, message_format: MessageFormat, limit: int | None = None) -> None:
        self._tool, self._limit = tool, limit
        self._strict = to_json(message_format)
        self._spelled = to_json(message_format, spell_non_finite=True)

    def result(self, message: Message) -> ToolResult:
        try:
            try:
                text, finite = encode(self._strict(message)), True
            except NotFinite:
                text, finite = encode(self._spelled(message)), False
        except ValueError as error:
            return unreadable_answer(self._tool, error)
        if self._limit is not None and len(text) > self._limit:
            return TooLarge(len(text), self._limit).result(self._tool)
        if not finite:
            problem = f"holds NaN or an infinity, which its schema does not allow: {text.decode()}"
            return ToolResult(f"`{self._tool}` ran, but its answer {problem}", "not_finite")
        return ToolResult(text.decode())
