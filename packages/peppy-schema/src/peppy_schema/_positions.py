"""Where each key and value of a JSON5 text stands, which no reader for Python 3.11 tells.

The walk runs on text that has already been decoded, so it can trust the syntax. It also sees
what decoding hides: a repeated key, and a number that is malformed or not finite. It takes far
longer than decoding, so `is_plain` tells when it would see none of those.
"""

import re
import sys
from dataclasses import dataclass, field
from typing import Any

from ._json5 import COMMENT, STRING, TOKEN, Json5Error, decode

Pointer = tuple[str | int, ...]
"""The keys and indexes that lead from the root of a document to a value."""

_LITERALS = ("true", "false", "null")
_NUMBER = re.compile(
    r"[+-]?(0[xX][0-9a-fA-F]+|((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|Infinity|NaN)"
)

_PROSE = re.compile(f"{COMMENT}|{STRING}", re.DOTALL)
_UNUSUAL_VALUE = re.compile(
    r"""[:,\[]\s*+
        (?! [\]}\[{,] | \w++\s*+: | :           # No bare word, or a key.
          | (?:true|false|null|-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]{1,30})?) \s*+ [,\]}] )""",
    re.VERBOSE,
)


@dataclass(slots=True)
class Positions:
    """Offsets into the text."""

    keys: dict[Pointer, int] = field(default_factory=dict)
    values: dict[Pointer, int] = field(default_factory=dict)
    flaws: list[tuple[Pointer, Json5Error]] = field(default_factory=list)


def is_plain(text: str, value: Any) -> bool:
    """True only if `find_positions` would raise nothing and find no flaw."""
    if not isinstance(value, dict):
        return False
    bare = _PROSE.sub(" ", text).replace("$", "_")
    return "\\" not in bare and bare.count(":") == _keys(value) and not _UNUSUAL_VALUE.search(bare)


def _keys(value: dict[str, Any] | list[Any]) -> int:
    count, inner = (len(value), value.values()) if isinstance(value, dict) else (0, value)
    for item in inner:
        if type(item) is dict or type(item) is list:
            count += _keys(item)
    return count


def find_positions(text: str) -> Positions:
    found = Positions()
    # For each open container: its pointer, and an array's next index or an object's keys.
    parents: list[tuple[Pointer, int | set[str]]] = []
    key: str | None = None
    for match in TOKEN.finditer(text):
        token, offset = match[1], match.start()
        if token is None:
            continue
        if token in ("}", "]"):
            parents.pop()
            continue
        if "\\U" in token and token[0] not in "\"'":
            raise Json5Error("syntax", "a key without quotes cannot hold `\\U`", offset)

        at: Pointer = ()
        if parents:
            parent, state = parents[-1]
            if isinstance(state, int):
                at, parents[-1] = (*parent, state), (parent, state + 1)
            elif key is not None:
                at, key = (*parent, key), None
            else:
                key = _key(token)
                if key in state:
                    message = f"key `{key}` is written twice"
                    found.flaws.append(
                        ((*parent, key), Json5Error("repeated-key", message, offset))
                    )
                state.add(key)
                found.keys[*parent, key] = offset
                continue

        found.values[at] = offset
        if token in ("{", "["):
            parents.append((at, set() if token == "{" else 0))
        elif token[0] not in "\"'" and token not in _LITERALS and not _is_finite(token, offset):
            message = f"`{token[:40]}` is not a finite number"
            found.flaws.append((at, Json5Error("not-finite", message, offset)))
    return found


def _key(token: str) -> str:
    if "\\" in token:
        return str(next(iter(decode(f"{{{token}:0}}"))))
    return token[1:-1] if token[0] in "\"'" else token


def _is_finite(token: str, offset: int) -> bool:
    if len(token) > 1000 or not _NUMBER.fullmatch(token):
        raise Json5Error("syntax", "this number is malformed or too large", offset)
    number = int(token, 16) if "x" in token.lower() else float(token)
    return abs(number) <= sys.float_info.max
