"""Peppy contracts and MCP exposures, read into frozen models."""

from ._contract import (
    Action,
    Contract,
    QosProfile,
    Service,
    Topic,
    is_addressable,
    load_contract,
    parse_contract,
)
from ._document import Document, parse_document, read_document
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
from ._parse_exposure import load_exposure, parse_exposure
from ._positions import Pointer
from ._violation import InvalidDocument, Violation, did_you_mean, printable

__all__ = [
    "INTEGER_RANGES",
    "Action",
    "ActionEntry",
    "Array",
    "Bounds",
    "Bytes",
    "Contract",
    "Document",
    "Entry",
    "Exposure",
    "Field",
    "FieldType",
    "ImageFields",
    "InvalidDocument",
    "Message",
    "MessageFormat",
    "Object",
    "Pointer",
    "Primitive",
    "QosProfile",
    "Representation",
    "Service",
    "ServiceEntry",
    "Target",
    "Topic",
    "TopicEntry",
    "Violation",
    "did_you_mean",
    "is_addressable",
    "load_contract",
    "load_exposure",
    "parse_contract",
    "parse_document",
    "parse_exposure",
    "parse_message_format",
    "printable",
    "read_document",
]
