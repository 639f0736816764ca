"""Edits a JSON5 list of objects as text, so that the comments and layout of its author stay."""

import re

from ._document import Document
from ._json5 import COMMENT, TOKEN

_FIRST_COMMA = re.compile(rf"((?:{COMMENT}|[^,])*+),", re.DOTALL)


class ListText:
    """`items` holds the text of each object. Change one, blank it to remove it, or append."""

    def __init__(self, document: Document) -> None:
        text = document.content.decode()
        self.items: list[str] = []
        self._gaps: list[str] = []  # What stands before each item, and after the last.
        depth = cut = 0
        for token in TOKEN.finditer(text):
            if token[1] in ("[", "{"):
                depth += 1
                if depth == 2:
                    self._gaps.append(text[cut : token.start()])
                    cut = token.start()
            elif token[1] in ("]", "}"):
                depth -= 1
                if depth == 1:
                    self.items.append(text[cut : token.end()])
                    cut = token.end()
                elif depth == 0:
                    self._gaps.append(text[cut : token.start()])
                    self._end = text[token.start() :]
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def render(self) -> bytes:
        text, *gaps = self._gaps
        for item, gap in zip(self.items, gaps, strict=False):
            if comma := _FIRST_COMMA.match(gap):
                gap = comma[1] + gap[comma.end() :]
            if item:
                text += f"{item},{gap}"
            elif text.rstrip(" \t").endswith("\n"):  # Its line goes with it.
                text = text.rstrip(" \t") + re.sub(r"\A[ \t]*\r?\n", "", gap)
            else:
                text += gap
        for item in self.items[len(gaps) :]:
            text = f"{text.rstrip()}{self._newline}  {item},{self._newline}"
        return (text + self._end).encode()
