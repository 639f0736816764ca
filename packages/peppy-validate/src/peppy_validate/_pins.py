"""Holds a resolved contract to the `sha256` that a target or a node pins."""

import codecs
import hashlib
from functools import lru_cache

from peppy_schema import Document, Finding, Pointer, Review


def holds_to_pin(
    review: Review, subject: str, at: Pointer, pin: str | None, contract: Document
) -> bool:
    """Adds a mismatch to `review`. False if the author may have seen other members."""
    if pin is None or pin == contract.sha256:
        return True
    message = f"{subject} to sha256 {pin}, but {contract.path} hashes to {contract.sha256}"
    hint = "review what changed in the contract, then pin the new hash"
    if saved := _resaved(contract).get(pin):
        message += f"; only {saved[0]}"
        hint = (
            f"save the contract {saved[1]}; `*.json5 -text` in .gitattributes stops git changing it"
        )
    review.add([Finding("pin-mismatch", (*at, "sha256"), message, hint)])
    return saved is not None


@lru_cache(maxsize=16)
def _resaved(contract: Document) -> dict[str, tuple[str, str]]:
    """By its hash, each other way to save the same text: what differs, and how it is saved."""
    body = contract.content.removeprefix(codecs.BOM_UTF8)
    lines = body.splitlines()
    found = {}
    for mark in (b"", codecs.BOM_UTF8):
        for name, newline in (("LF", b"\n"), ("CRLF", b"\r\n")):
            for last in (b"", newline):
                text = newline.join(lines) + last
                differs, how = [], []
                if text != body:
                    differs.append("the line endings")
                    how.append(f"{name} line endings" + ("" if last else ", none on the last line"))
                if mark + body != contract.content:
                    differs.append("the byte-order mark")
                    how.append("a byte-order mark" if mark else "no byte-order mark")
                verb = "differs" if text == body else "differ"
                said = f"{' and '.join(differs)} {verb}", f"with {' and '.join(how)}"
                found[hashlib.sha256(mark + text).hexdigest()] = said
    return found
