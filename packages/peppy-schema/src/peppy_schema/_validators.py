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


def is_valid(value: Any, kind: str) -> bool:
    """True only if `errors` would find none."""
    return _fast(kind).is_valid(value)


def errors(value: Any, kind: str) -> Iterator["ValidationError"]:
    return _thorough(kind).iter_errors(value)


class _Integer:
    """JSON Schema counts 2.0 as an integer; Peppy does not."""

    def __init__(self, *_: object) -> None:
        pass

    def validate(self, value: Any) -> None:
        if type(value) is not int:
            raise ValueError


def _schemas(fast: bool) -> dict[str, Any]:
    def adapt(schema: dict[str, Any]) -> dict[str, Any]:
        schema.pop("$schema", None)  # It would bring back the stock validator at each `$ref`.
        return schema | {"x-integer": True} if fast and schema.get("type") == "integer" else schema

    files = Path(__file__).with_name("schemas").glob("*.json")
    return {file.name: json.loads(file.read_bytes(), object_hook=adapt) for file in files}


@cache
def _fast(kind: str) -> jsonschema_rs.Draft202012Validator:
    schemas = _schemas(fast=True)
    registry = jsonschema_rs.Registry([(f"json-schema:///{n}", s) for n, s in schemas.items()])
    return jsonschema_rs.Draft202012Validator(
        schemas[f"{kind}.json"], registry=registry, keywords={"x-integer": _Integer}
    )


@cache
def _thorough(kind: str) -> "Validator":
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
    validator: Validator = strict(schemas[f"{kind}.json"], registry=registry.crawl())
    return validator
