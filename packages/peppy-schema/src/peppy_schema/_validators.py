"""Two validators over the same schema files: a fast one to pass, a thorough one to explain."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jsonschema_rs

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


_FOLDER = Path(__file__).with_name("schemas")

# A key is missing only if no unknown key is its misspelling, and a rule between two keys applies
# only if both are sound. So errors must come in that order, which is that of the keywords.
_LATE_KEYWORDS = {"allOf": 2, "if": 2, "required": 1}


def is_valid(value: Any, reference: str) -> bool:
    """True only if `errors` would find none."""
    return _fast(reference).is_valid(value)


def errors(value: Any, reference: str) -> Iterator["ValidationError"]:
    return _thorough(reference).iter_errors(value)


def editor_schema(kind: str) -> dict[str, Any]:
    """The JSON Schema of a kind of document, such as `contract`, as one whole file."""
    others: dict[str, Any] = {}

    def load(name: str, root: str) -> dict[str, Any]:
        def inline(schema: dict[str, Any]) -> dict[str, Any]:
            if "$ref" in schema:
                file, _, inner = schema["$ref"].partition("#")
                if file and file not in others:
                    others[file] = load(file, f"#/$defs/{file}")
                    del others[file]["$schema"]
                schema["$ref"] = (f"#/$defs/{file}" if file else root) + inner
            return {key: value for key, value in schema.items() if not key.startswith("x-")}

        return dict(json.loads((_FOLDER / name).read_bytes(), object_hook=inline))

    whole = load(f"{kind}.json", "#")
    return whole | {"$defs": whole.get("$defs", {}) | others}


class _Integer:
    """JSON Schema counts 2.0 as an integer; Peppy does not."""

    def __init__(self, *_: object) -> None:
        pass

    def validate(self, value: Any) -> None:
        if type(value) is not int:
            raise ValueError


@cache
def _schemas(fast: bool) -> dict[str, Any]:
    def adapt(schema: dict[str, Any]) -> dict[str, Any]:
        schema.pop("$schema", None)  # It would bring back the stock validator at each `$ref`.
        if fast and schema.get("type") == "integer":
            schema["x-integer"] = True
        return dict(sorted(schema.items(), key=lambda item: _LATE_KEYWORDS.get(item[0], 0)))

    files = _FOLDER.glob("*.json")
    return {file.name: json.loads(file.read_bytes(), object_hook=adapt) for file in files}


@cache
def _fast(reference: str) -> jsonschema_rs.Draft202012Validator:
    schemas = _schemas(fast=True)
    registry = jsonschema_rs.Registry([(f"json-schema:///{n}", s) for n, s in schemas.items()])
    return jsonschema_rs.Draft202012Validator(
        {"$ref": reference}, registry=registry, keywords={"x-integer": _Integer}
    )


@cache
def _thorough(reference: str) -> "Validator":
    # Imported late: they take longer to load than a valid document takes to check.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    schemas = _schemas(fast=False)
    registry: Registry[Any] = Registry().with_resources(
        (name, DRAFT202012.create_resource(schema)) for name, schema in schemas.items()
    )
    types = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, v: type(v) is int)
    strict: Any = validators.extend(Draft202012Validator, type_checker=types)  # type: ignore[no-untyped-call]
    validator: Validator = strict({"$ref": reference}, registry=registry.crawl())
    return validator
