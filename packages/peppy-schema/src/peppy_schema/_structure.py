"""Holds a document to its JSON Schema and words each failure in the document's own terms.

The schema files carry the wording:

- `x-expected` says what a value must be.
- `x-rule`, `x-message` and `x-hint` give a constraint an id and a sentence of its own.
  `x-rests-on` is the path, from the parent, of the value that such a constraint depends on.
- `x-instead` maps a key or value that people write by mistake to those that may be meant.
- `x-replaces` lists the required keys that a key may stand in for.
"""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ._document import Document
from ._positions import Pointer
from ._review import Finding, Review
from ._validators import errors, is_valid
from ._violation import InvalidDocument, Violation, nearest

if TYPE_CHECKING:
    from jsonschema import ValidationError

_IDENTITY_PLACES = (("peppy_schema",), ("manifest",), ("manifest", "name"), ("manifest", "tag"))

_TYPE_WORDS = {
    "array": "a list",
    "boolean": "`true` or `false`",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}


def require_kind(document: Document, *kinds: str) -> str:
    """The document's kind. Any other is refused outright: nothing else said about it would help."""
    tags = {f"{kind}/v1": kind for kind in kinds}
    match document.value:
        case {"peppy_schema": str(found)} if found in tags:
            return tags[found]
        case {"peppy_schema": found}:
            message = f"`peppy_schema` must be {_either(tags)}, not {shown(found)}"
        case _:
            message = f"the document needs `peppy_schema`, set to {_either(tags)}"
    raise InvalidDocument([document.violation("wrong-schema", ("peppy_schema",), message)])


def review_structure(document: Document, schema: str) -> Review:
    """A review with each departure from `schemas/<schema>.json`."""
    review = Review(document)
    review.add(departures(document.value, f"{schema}.json"))
    return review


def identity_violations(document: Document) -> tuple[Violation, ...]:
    """Why `manifest` gives no single, legal `name:tag`. The rest of the document may be broken."""
    review = Review(document, only=_IDENTITY_PLACES)
    review.add(departures(document.value, "identity.json"))
    return review.violations


def departures(value: Any, reference: str) -> Iterator[Finding]:
    if not is_valid(value, reference):
        for error in errors(value, reference):
            yield from _word(error)


def dotted(at: Pointer) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return f"`{''.join(steps).removeprefix('.')}`" if at else "the document"


def _word(error: "ValidationError") -> Iterator[Finding]:
    at: Pointer = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    if "x-rule" in schema:
        yield Finding(
            schema["x-rule"],
            at,
            f"{dotted(at)} {schema['x-message']}",
            schema.get("x-hint"),
            # A rule on an object is about what it lacks; what it holds is still worth checking.
            spoils=() if isinstance(value, dict) else (at,),
            rests_on=(*at[:-1], *schema["x-rests-on"]) if "x-rests-on" in schema else None,
        )
    elif error.validator == "additionalProperties":
        yield from _unknown_keys(value, schema, at)
    elif error.validator == "required":
        for key in schema["required"]:
            if key not in value:
                place = (*at, key)
                yield Finding("missing-key", place, f"{dotted(at)} needs `{key}`", spoils=(place,))
    elif "propertyNames" in error.absolute_schema_path:
        message = f"a key of {dotted(at)} must be {_expected(schema)}, not {shown(value)}"
        # What a target holds does not depend on its name.
        spoils = () if at == ("targets",) else ((*at, value),)
        yield Finding("invalid-value", (*at, value), message, key=True, spoils=spoils)
    else:
        message = f"{dotted(at)} must be {_expected(schema)}, not {shown(value)}"
        meant = _meant_value(value, schema) if isinstance(value, str) else None
        hint = f"did you mean `{meant}`?" if meant else None
        yield Finding("invalid-value", at, message, hint, spoils=(at,))


def _meant_value(value: str, schema: dict[str, Any]) -> str | None:
    """Only what is sure: the word nearest to `float64` is `float`, which has 32 bits."""
    if value in schema.get("x-instead", ()):
        return str(schema["x-instead"][value][0])
    return None if value[-1:].isdigit() else nearest(value, schema.get("enum", ()), cutoff=0.8)


def _unknown_keys(value: dict[str, Any], schema: dict[str, Any], at: Pointer) -> Iterator[Finding]:
    known = schema.get("properties", {})
    unknown = [key for key in value if key not in known]
    if "patternProperties" in schema:  # In a message format, any other key names a field.
        unknown = [key for key in unknown if key.startswith("$")]
    allowed = [key for key, held in known.items() if held is True or held.get("not") != {}]
    absent = [key for key in allowed if key not in value]
    for key in unknown:
        instead = schema.get("x-instead", {}).get(key, ())
        if meant := next((name for name in instead if name in absent), None):
            inside = key in known[meant].get("properties", ())
            hint = (
                f"it belongs in `{meant}: {{ ... }}`" if inside else f"use `{meant}` in its place"
            )
        elif meant := nearest(key, absent):
            hint = f"did you mean `{meant}`?"
        else:
            hint = f"here it can be {_either(allowed)}" if allowed else "remove it"
        # A misspelt key is one mistake: the key that was meant is not missing as well.
        held = known.get(meant)
        replaced = held.get("x-replaces", ()) if isinstance(held, dict) else ()
        spoils = tuple((*at, name) for name in (key, meant, *replaced) if name is not None)
        message = f"unknown key `{key}` in {dotted(at)}"
        if meant == "$type":  # Which other keys a field may have depends on it.
            spoils = (at,)
        yield Finding("unknown-key", (*at, key), message, hint, key=True, spoils=spoils)


def _expected(schema: dict[str, Any]) -> str:
    if "x-expected" in schema:
        return str(schema["x-expected"])
    return _either(schema["enum"]) if "enum" in schema else _TYPE_WORDS[schema["type"]]


def _either(choices: Iterable[str]) -> str:
    *others, last = (f"`{choice}`" for choice in choices)
    return f"{', '.join(others)} or {last}" if others else last


def shown(value: Any) -> str:
    """A value, short enough to quote in a message."""
    if value and isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 140 else f"{text[:137]}..."
