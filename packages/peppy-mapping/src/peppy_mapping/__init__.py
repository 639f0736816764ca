"""Message formats as JSON: schemas, sizes, values, and the catalog of an exposure."""

from ._catalog import ActionTool, Catalog, Resource, ServiceTool, derive_catalog
from ._from_json import InvalidValue, Issue, from_json
from ._json_schema import json_schema, unconvertible
from ._portable import portable, unportable
from ._size import static_size
from ._time import format_time
from ._to_json import NotFinite, to_json

__all__ = [
    "ActionTool",
    "Catalog",
    "InvalidValue",
    "Issue",
    "NotFinite",
    "Resource",
    "ServiceTool",
    "derive_catalog",
    "format_time",
    "from_json",
    "json_schema",
    "portable",
    "static_size",
    "to_json",
    "unconvertible",
    "unportable",
]
