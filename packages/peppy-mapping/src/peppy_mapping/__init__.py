"""Message formats as JSON: schemas, sizes, values, and the catalog of an exposure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._catalog import ActionTool, Catalog, Resource, ServiceTool, derive_catalog
from ._from_json import InvalidValue, Issue, from_json
from ._json_schema import json_schema, unconvertible
from ._portable import portable, unportable
from ._size import static_size
from ._time import format_time
from ._to_json import NotFinite, to_json

if TYPE_CHECKING:
    from ._change import Change
    from ._diff import diff_catalogs
    from ._published import catalog_flaws

# Loaded on first use: neither a check nor a server compares catalogs.
_LATE = {"Change": "._change", "catalog_flaws": "._published", "diff_catalogs": "._diff"}

__all__ = [
    "ActionTool",
    "Catalog",
    "Change",
    "InvalidValue",
    "Issue",
    "NotFinite",
    "Resource",
    "ServiceTool",
    "catalog_flaws",
    "derive_catalog",
    "diff_catalogs",
    "format_time",
    "from_json",
    "json_schema",
    "portable",
    "static_size",
    "to_json",
    "unconvertible",
    "unportable",
]


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(import_module(_LATE[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
