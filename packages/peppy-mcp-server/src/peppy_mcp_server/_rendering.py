"""A topic's message or a service's response for a client: represented, and within its cap."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import Any, NamedTuple

import msgspec

from peppy_mapping import to_json
from peppy_schema import Message, MessageFormat, Representation, ServiceEntry, TopicEntry
from peppy_wire import MAX_PAYLOAD_BYTES

from ._images import CODECS, Frame, versions
from ._jsonrpc import encode
from ._results import TooLarge, ToolResult


class Rendered(NamedTuple):
    text: str
    """The whole message as JSON, which is what the cap counts."""
    result: ToolResult
    """The same as a tool's answer, where a frame is a content block of its own."""


class Renderer:
    def __init__(self, entry: TopicEntry | ServiceEntry, message_format: MessageFormat) -> None:
        self._entry = entry
        self._to_json = to_json(message_format, spell_non_finite=True)

    def render(self, message: Message) -> Rendered:
        """Raises `ValueError`, which is `TooLarge` if only the cap is in the way."""
        entry, limit = self._entry, self._entry.max_result_bytes
        for version in self._versions(message):
            value = self._to_json(version)
            encoded = encode(value)
            if limit is None or len(encoded) <= limit:
                text, wanted = encoded.decode(), entry.representation
                result = self._framed(version, value, wanted) if wanted else ToolResult(text)
                return Rendered(text, result)
            if entry.on_oversize != "downscale":
                raise TooLarge(len(encoded), limit)
        raise TooLarge(len(encoded), limit, " at its smallest")

    def _versions(self, message: Message) -> Iterator[Message]:
        """The message in its representation, largest first."""
        wanted = self._entry.representation
        if wanted is None or wanted.image == "raw":
            yield message
            return
        names = astuple(wanted.fields)
        limit = self._entry.max_result_bytes if self._entry.on_oversize == "downscale" else None
        room = limit and min(limit * 3 // 4, MAX_PAYLOAD_BYTES)  # Base64 adds a third.
        for frame in versions(Frame(*(message[name] for name in names)), wanted, room):
            yield message | dict(zip(names, frame, strict=True))

    def _framed(
        self, message: Message, value: dict[str, Any], wanted: Representation
    ) -> ToolResult:
        data, codec = value.pop(wanted.fields.data), CODECS.get(wanted.image)
        block: dict[str, Any]
        if codec is None:
            uri, mime_type = f"peppy://frame/{self._entry.name}", "application/octet-stream"
            block = {
                "type": "resource",
                "resource": {"uri": uri, "mimeType": mime_type, "blob": data},
            }
        elif codec.looks_whole(message[wanted.fields.data]):
            block = {"type": "image", "data": data, "mimeType": codec.mime_type}
        else:  # A model's API refuses a whole conversation that holds one false image.
            text = f"the frame is labelled as {codec.name} but is not a whole one"
            return ToolResult(text, "unreadable_answer")
        return ToolResult(encode(value).decode(), frame=msgspec.Raw(encode(block)))
