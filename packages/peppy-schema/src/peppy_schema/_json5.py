"""JSON5 text to a value. Knows nothing of Peppy's documents.

pyjson5 reads; it is a thousand times faster than the reference reader, json5, to which a
property test holds it. It lets some malformed tokens through, which `_positions` refuses.
"""

import re
from typing import Any

import pyjson5

MAX_NESTING = 32

COMMENT = r"//[^\n\r\u2028\u2029]*|/\*.*?(?:\*/|\Z)"
STRING = r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?"""
WORD = r"""[^\s\ufeff{}\[\]:,"'/]+"""

TOKEN = re.compile(rf"{COMMENT}|({STRING}|[{{}}\[\]]|{WORD})", re.DOTALL)
"""A comment, or in group 1 a string, a bracket or a bare word."""


class Json5Error(Exception):
    def __init__(self, rule: str, message: str, offset: int) -> None:
        super().__init__(f"not valid JSON5: {message}" if rule == "syntax" else message)
        self.rule, self.offset = rule, offset


def decode(text: str) -> Any:
    try:
        plain = TOKEN.sub(_without_long_escapes, text) if "\\U" in text else text
        return pyjson5.decode(plain, maxdepth=MAX_NESTING)
    except pyjson5.Json5DecoderException as error:
        raise _explain(error, text) from None


def _without_long_escapes(token: re.Match[str]) -> str:
    """In a JSON5 string `\\U` is just `U`, but pyjson5 reads it as Python does."""
    if token[0][0] not in "\"'":
        return token[0]
    plain = re.sub(r"\\U|(\\.)", lambda escape: escape[1] or "U", token[0], flags=re.DOTALL)
    return plain.ljust(len(token[0]))  # Keeps later offsets true.


def _explain(error: pyjson5.Json5DecoderException, text: str) -> Json5Error:
    said = error.message or ""
    offset = max(int(near[1]) - 1, 0) if (near := re.search(r"near (\d+)", said)) else 0
    if isinstance(error, pyjson5.Json5NestingTooDeep):
        message = f"nesting is deeper than the limit of {MAX_NESTING}"
        return Json5Error("document-too-deep", message, offset)
    if "NumericLiteral" in said:
        return Json5Error("syntax", "this number is malformed or too large", offset)
    if "surrogate" in said:
        return Json5Error("syntax", "this text holds half a surrogate pair", offset)
    if unclosed := re.match(r"Unclosed b'(object|array|string|comment)'", said):
        return Json5Error("syntax", f"the {unclosed[1]} that starts here is not closed", offset)
    if isinstance(error, pyjson5.Json5EOF):
        message = "the file ends too soon" if text.strip() else "the file is empty"
        return Json5Error("syntax", message, offset)
    # The reader stops at the first wrong character, which may lie inside a word.
    before = re.search(r"[\w.+$-]{0,40}\Z", text[max(offset - 40, 0) : offset])
    after = re.match(r"[\w.+$-]{1,40}", text[offset : offset + 40])
    start = offset - len(before[0]) if before and after else offset
    word = text[start : offset + (len(after[0]) if after else 1)]
    apart = text[start - 1 : start].isspace() and start == offset and word not in ("}", "]")
    if said.startswith("Expected b'comma'") and apart:
        return Json5Error("syntax", f"unexpected `{word}`; is a comma missing?", start)
    quotes = "; does it need quotes?" if after and word[0].isalpha() else ""
    return Json5Error("syntax", f"unexpected `{word}`{quotes}", start)
