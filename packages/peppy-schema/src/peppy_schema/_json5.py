"""JSON5 text to a value. Knows nothing of Peppy's documents."""

import re
from typing import Any

import pyjson5

MAX_NESTING = 32
_TOO_DEEP = f"nesting is deeper than the limit of {MAX_NESTING}"


class Json5Error(Exception):
    def __init__(self, rule: str, message: str, offset: int) -> None:
        super().__init__(message)
        self.rule, self.offset = rule, offset

    @classmethod
    def too_deep(cls, offset: int) -> "Json5Error":
        return cls("document-too-deep", _TOO_DEEP, offset)


def decode(text: str) -> Any:
    """Decode with pyjson5, which is a thousand times faster, or else with the reference, json5.

    pyjson5 gives `\\U` a meaning that JSON5 does not. It also lets malformed numbers
    through, which `_positions` refuses.
    """
    try:
        if "\\U" not in text:
            return pyjson5.decode(text, maxdepth=MAX_NESTING)
    except pyjson5.Json5NestingTooDeep as error:
        near = re.search(r"near (\d+)", str(error))
        raise Json5Error.too_deep(int(near[1]) - 1 if near else 0) from None
    except pyjson5.Json5Exception:
        pass
    return _decode_with_reference(text)


def _decode_with_reference(text: str) -> Any:
    import json5  # Slow to import, and rarely needed.

    try:
        value, problem, offset = json5.parse(text)
    except RecursionError:
        raise Json5Error.too_deep(0) from None
    if problem is None:
        return value
    if found := re.search(r"Unexpected (.*) at column", problem, re.DOTALL):
        problem = f"unexpected {found[1]}"
    raise Json5Error("syntax", f"not valid JSON5: {problem}", offset or 0)
