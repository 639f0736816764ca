"""Holds a document to its JSON Schema and words each failure in the document's own terms.

The schema files carry the wording: `x-expected` says what a value must be, and `x-rule` with
`x-message` gives a constraint an id and a sentence of its own.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from ._document import Document
from ._positions import Pointer
from ._validators import errors, is_valid
from ._violation import InvalidDocument, Violation, collect, did_you_mean

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TYPE_WORDS = {
    "array": "a list",
    "boolean": "`true` or `false`",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}


def require_kind(document: Document, kind: str) -> None:
    """Refuse another kind of document outright: nothing else said about it would help."""
    expected = f"{kind}/v1"
    match document.value:
        case {"peppy_schema": found} if found == expected:
            return
        case {"peppy_schema": found}:
            at: Pointer = ("peppy_schema",)
            message = f'`peppy_schema` must be "{expected}", not {_show(found)}'
        case _:
            at, message = (), f'the document does not declare `peppy_schema: "{expected}"`'
    raise InvalidDocument([document.violation("wrong-schema", at, message)])


def require_structure(document: Document, kind: str, rules: Iterable[Violation] = ()) -> None:
    """Raises `InvalidDocument` with each departure from `schemas/<kind>.json` and from `rules`."""
    if violations := collect(chain(_departures(document, kind), rules)):
        raise InvalidDocument(violations)


def _departures(document: Document, kind: str) -> Iterator[Violation]:
    flaws = document.flaws
    yield from flaws
    if not is_valid(document.value, kind):
        flawed = {(flaw.line, flaw.column) for flaw in flaws}
        for error in errors(document.value, kind):
            yield from (v for v in _word(document, error) if (v.line, v.column) not in flawed)


def dotted(at: Pointer) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return f"`{''.join(steps).removeprefix('.')}`" if at else "the document"


def _word(document: Document, error: "ValidationError") -> Iterator[Violation]:
    at: Pointer = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    if "x-rule" in schema:
        yield document.violation(schema["x-rule"], at, f"{dotted(at)} {schema['x-message']}")
    elif error.validator == "additionalProperties":
        for key, hint in _unknown_keys(value, schema).items():
            message = f"unknown key `{key}` in {dotted(at)}"
            yield document.violation("unknown-key", (*at, key), message, hint, key=True)
    elif error.validator == "required":
        hints = _unknown_keys(value, schema).values()
        for key in schema["required"]:
            # A misspelt key is one mistake, and is reported as an unknown key.
            if key not in value and did_you_mean(key, [key]) not in hints:
                yield document.violation("missing-key", at, f"{dotted(at)} needs `{key}`")
    elif "propertyNames" in error.absolute_schema_path:
        message = f"a key of {dotted(at)} must be {_expected(schema)}, not {_show(value)}"
        yield document.violation("invalid-value", (*at, value), message, key=True)
    else:
        message = f"{dotted(at)} must be {_expected(schema)}, not {_show(value)}"
        hint = did_you_mean(value, schema.get("enum", ())) if isinstance(value, str) else None
        yield document.violation("invalid-value", at, message, hint)


def _unknown_keys(value: dict[str, Any], schema: dict[str, Any]) -> dict[str, str | None]:
    """Each unknown key, with a hint if it is near one that is absent."""
    known = schema.get("properties", {})
    unknown = [key for key in value if key not in known]
    if "patternProperties" in schema:  # In a message format, any other key names a field.
        unknown = [key for key in unknown if key.startswith("$")]
    absent = [key for key in known if key not in value]
    return {key: did_you_mean(key, absent) for key in unknown}


def _expected(schema: dict[str, Any]) -> str:
    if "x-expected" in schema:
        return str(schema["x-expected"])
    if "enum" in schema:
        *others, last = (f"`{choice}`" for choice in schema["enum"])
        return f"{', '.join(others)} or {last}" if others else last
    return _TYPE_WORDS[schema["type"]]


def _show(value: Any) -> str:
    if value and isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 140 else f"{text[:137]}..."
