"""Peppy contracts, MCP exposures, nodes and launchers, read into frozen models."""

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
from ._launcher import DeploymentEntry, InstanceEntry, Launcher, draft_launcher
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
from ._node import Interface, NodeManifest, Slot, draft_node
from ._parse_exposure import draft_exposure, excuse_section, load_exposure, parse_exposure
from ._positions import Pointer
from ._review import Finding, Review
from ._structure import dotted, identity_violations, require_kind, review_structure, shown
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
    "DeploymentEntry",
    "Document",
    "Entry",
    "Exposure",
    "Field",
    "FieldType",
    "Finding",
    "ImageFields",
    "InstanceEntry",
    "Interface",
    "InvalidDocument",
    "Launcher",
    "ListText",
    "Message",
    "MessageFormat",
    "NodeManifest",
    "Object",
    "Pointer",
    "Primitive",
    "QosProfile",
    "Representation",
    "Review",
    "Service",
    "ServiceEntry",
    "Slot",
    "Target",
    "Topic",
    "TopicEntry",
    "Violation",
    "did_you_mean",
    "dotted",
    "draft_contract",
    "draft_exposure",
    "draft_launcher",
    "draft_node",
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
    "shown",
]
