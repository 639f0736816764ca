"""What a read or a call gives: JSON, in which there may be a picture."""

import base64
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ._connection import ClientError

FRAME = "$frame"
"""Holds the frame that a tool gives apart from its other fields. No field can have this name."""

_FORMATS = {"/9j/": "JPEG", "iVBORw0KGg": "PNG"}  # By how each starts in base64.


class Picture(NamedTuple):
    field: str
    format: str
    data: bytes

    def save(self, path: str) -> None:
        """A viewer sees the old picture or the new one, never a part. Raises `OSError`."""
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device stays one.
            Path(path).write_bytes(self.data)
            return
        target = Path(path).resolve()
        scratch = target.with_name(f".{os.urandom(6).hex()}")
        try:
            scratch.write_bytes(self.data)
            with suppress(FileNotFoundError):
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        except OSError as error:
            raise OSError(f"cannot write {path}: {error.strerror}") from None
        finally:
            scratch.unlink(missing_ok=True)


class Answer(NamedTuple):
    value: Any

    def picture(self) -> Picture | None:
        """The largest JPEG or PNG among its fields. An endpoint does not say which holds one."""
        pictures = []
        for field, text in self.value.items() if isinstance(self.value, dict) else ():
            for start, name in _FORMATS.items():
                if isinstance(text, str) and text.startswith(start):
                    with suppress(ValueError):
                        data = base64.b64decode(text, validate=True)
                        pictures.append(Picture(field, name, data))
        return max(pictures, key=lambda picture: len(picture.data), default=None)

    def without(self, field: str) -> "Answer":
        return Answer({key: item for key, item in self.value.items() if key != field})


def of_read(result: dict[str, Any]) -> Answer:
    content = result["contents"][0]
    return Answer(_parsed(content["text"]) if "text" in content else {FRAME: content["blob"]})


def of_call(result: dict[str, Any]) -> Answer:
    """Raises `ClientError` for a result that is an error."""
    blocks = result.get("content", [])
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    if result.get("isError"):
        raise ClientError(text or "the tool failed, and gave no reason")
    value = result["structuredContent"] if "structuredContent" in result else _parsed(text or "{}")
    for block in blocks:
        match block:
            case {"type": "image", "data": frame} | {"resource": {"blob": frame}}:
                value = (value if isinstance(value, dict) else {"text": value}) | {FRAME: frame}
    return Answer(value)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
