"""The text of an answer: one pretty-printed JSON object, which says what it leaves out."""

from typing import Any

import msgspec

_MAX_NOTES = 8
_MAX_NOTE_CHARACTERS = 400
_REST_BYTES = 1024  # For the counts, and for the notes on the answer as a whole.


def pretty(value: Any) -> str:
    return _pretty(value).decode()


def size_of(entry: Any) -> int:
    """In bytes, in a list of an answer, where each line is indented by four more."""
    text = _pretty(entry)
    return len(text) + 4 * text.count(b"\n") + len("    ,\n")


class Answer:
    """Begins with the fields of `head`, and holds a list of entries."""

    def __init__(self, max_bytes: int, **head: Any) -> None:
        self.entries: list[Any] = []
        self.truncated = False
        self._max_bytes, self._head = max_bytes, head
        self._room = max_bytes - len(_pretty(head)) - _REST_BYTES
        self._notes: list[str] = []
        self._entry_notes: dict[str, None] = {}

    def add(self, entry: Any) -> bool:
        """False if it is full."""
        if fits := self._take(entry):
            self.entries.append(entry)
        else:
            self.note(f"the answer is cut at its limit of {self._max_bytes} bytes", truncates=True)
        return fits

    def note(self, text: str, truncates: bool = False) -> None:
        """On the answer as a whole."""
        self._notes.append(text)
        self.truncated |= truncates

    def note_on_entry(self, text: str) -> None:
        """Many entries have the same one, so only the first few that differ are kept."""
        text = text[:_MAX_NOTE_CHARACTERS]
        if text not in self._entry_notes:
            kept = len(self._entry_notes) < _MAX_NOTES and self._take(text)
            self._entry_notes[text if kept else "more notes of this kind are left out"] = None

    def text(self, **fields: Any) -> str:
        notes = [*self._notes, *self._entry_notes]
        rest = {"truncated": self.truncated, "notes": notes}
        return pretty(self._head | fields | {key: said for key, said in rest.items() if said})

    def _take(self, entry: Any) -> bool:
        if fits := (size := size_of(entry)) <= self._room:
            self._room -= size
        return fits


def _pretty(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2)
