"""Peppy contracts and MCP exposures, read into frozen models."""

from ._contract import (
    Action,
    Contract,
    ContractDraft,
    QosProfile,
    Service,
    Topic,
    draft_contract,
    is_addressable,
    is_name,
    load_contract,
    parse_contract,
)
from ._document import MAX_DOCUMENT_BYTES, Document, parse_document, read_document
from ._exposure import (
    ActionEntry,
    Bounds,
    Entry,
    Exposure,
    ImageFields,
    Representation,
    ServiceEntry,
    Target,
    TopicEntry,
)
from ._home import peppy_home
from ._list_text import ListText
from ._message_format import (
    INTEGER_RANGES,
    Array,
    Bytes,
    Field,
    FieldType,
    Message,
    MessageFormat,
    Object,
    Primitive,
    parse_message_format,
)
from ._parse_exposure import draft_exposure, excuse_section, load_exposure, parse_exposure
from ._positions import Pointer
from ._review import Finding, Review
from ._structure import identity_violations, require_kind, review_structure
from ._validators import editor_schema
from ._violation import InvalidDocument, Violation, did_you_mean, nearest, printable

__all__ = [
    "INTEGER_RANGES",
    "MAX_DOCUMENT_BYTES",
    "Action",
    "ActionEntry",
    "Array",
    "Bounds",
    "Bytes",
    "Contract",
    "ContractDraft",
    "Document",
    "Entry",
    "Exposure",
    "Field",
    "FieldType",
    "Finding",
    "ImageFields",
    "InvalidDocument",
    "ListText",
    "Message",
    "MessageFormat",
    "Object",
    "Pointer",
    "Primitive",
    "QosProfile",
    "Representation",
    "Review",
    "Service",
    "ServiceEntry",
    "Target",
    "Topic",
    "TopicEntry",
    "Violation",
    "did_you_mean",
    "draft_contract",
    "draft_exposure",
    "editor_schema",
    "excuse_section",
    "identity_violations",
    "is_addressable",
    "is_name",
    "load_contract",
    "load_exposure",
    "nearest",
    "parse_contract",
    "parse_document",
    "parse_exposure",
    "parse_message_format",
    "peppy_home",
    "printable",
    "read_document",
    "require_kind",
    "review_structure",
]
