"""`contract/v1`: the topics, services and actions that a kind of node offers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

from ._document import Document, StrPath, read_document
from ._message_format import MessageFormat, build_object
from ._raw import SECTIONS, entries, repeats
from ._review import Finding
from ._structure import require_kind, review_structure
from ._violation import InvalidDocument, Violation

QosProfile = Literal["sensor_data", "standard", "reliable", "critical"]


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    message: MessageFormat
    qos_profile: QosProfile


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    request: MessageFormat
    response: MessageFormat


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    goal_request: MessageFormat
    goal_response: MessageFormat
    feedback: MessageFormat
    result: MessageFormat


@dataclass(frozen=True, slots=True)
class Contract:
    name: str
    tag: str
    labels: tuple[str, ...]
    topics: Mapping[str, Topic]
    services: Mapping[str, Service]
    actions: Mapping[str, Action]
    document: Document = field(compare=False, repr=False)

    @property
    def identity(self) -> str:
        return f"{self.name}:{self.tag}"


@dataclass(frozen=True, slots=True, eq=False)
class ContractDraft:
    """A contract as far as it can be read, so that one broken member does not hide the others."""

    contract: Contract
    violations: tuple[Violation, ...]
    broken: frozenset[tuple[str, str]]
    """The kind and name of each member of which only the name could be read."""
    incomplete: frozenset[str]
    """Each kind of member of which some may be missing here."""

    def finished(self) -> Contract:
        """Raises `InvalidDocument` with every violation."""
        if self.violations:
            raise InvalidDocument(self.violations)
        return self.contract


def is_name(text: str) -> bool:
    """Whether text can name a node, a launcher, an instance or the like."""
    return bool(re.fullmatch(r"[A-Za-z0-9_-]+", text))


def is_addressable(name: str) -> bool:
    """Whether a name can be one segment of a Zenoh key, and match nothing but itself."""
    return name not in ("", "_") and not re.search(r"[/@*$?#]", name)


def load_contract(path: StrPath) -> Contract:
    """Read a contract file. Raises `InvalidDocument` with every violation."""
    return parse_contract(read_document(path))


def parse_contract(document: Document) -> Contract:
    """Raises `InvalidDocument` with every violation."""
    return draft_contract(document).finished()


def draft_contract(document: Document) -> ContractDraft:
    """Raises `InvalidDocument` only for another kind of document."""
    require_kind(document, "contract")
    review = review_structure(document, "contract")
    value = review.sound_value()
    manifest, interfaces = value.get("manifest", {}), value.get("interfaces", {})
    review.add(
        Finding("member-declared-twice", at, f"{kind} `{name}` is declared twice")
        for at, kind, name in repeats(interfaces, ("interfaces",), "name")
    )

    faulty = {at[:3] for at in review.places}
    # A stray or repeated key may hold the members of a section.
    stray = any(at[:1] == ("interfaces",) and at[1:] and at[1] not in SECTIONS for at in faulty)
    incomplete = {
        section
        for section in SECTIONS
        if review.is_spoiled(("interfaces", section))
        or not faulty.isdisjoint([("interfaces",), ("interfaces", section)])
        or (stray and section not in interfaces)
    }
    members: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    broken = set()
    for at, written in entries(interfaces, ("interfaces",)):
        section, name = str(at[1]), written.get("name")
        if name is None:
            incomplete.add(section)
            continue
        if at in faulty or review.is_spoiled(at):
            broken.add((section.removesuffix("s"), name))
            written = {"name": name}
        members[section][name] = _BUILDERS[section](written)
    contract = Contract(
        name=manifest.get("name", ""),
        tag=manifest.get("tag", ""),
        labels=tuple(manifest.get("labels", ())),
        topics=MappingProxyType(members["topics"]),
        services=MappingProxyType(members["services"]),
        actions=MappingProxyType(members["actions"]),
        document=document,
    )
    kinds = frozenset(section.removesuffix("s") for section in incomplete)
    return ContractDraft(contract, review.violations, frozenset(broken), kinds)


def _format(parent: dict[str, Any], prefix: str = "") -> MessageFormat:
    return build_object(parent.get(f"{prefix}message_format", {}))


def _topic(written: dict[str, Any]) -> Topic:
    return Topic(written["name"], _format(written), written.get("qos_profile", "standard"))


def _service(written: dict[str, Any]) -> Service:
    return Service(written["name"], _format(written, "request_"), _format(written, "response_"))


def _action(written: dict[str, Any]) -> Action:
    goal = written.get("goal_service", {})
    return Action(
        name=written["name"],
        goal_request=_format(goal, "request_"),
        goal_response=_format(goal, "response_"),
        feedback=_format(written.get("feedback_topic", {})),
        result=_format(written.get("result_service", {}), "response_"),
    )


_BUILDERS = {"topics": _topic, "services": _service, "actions": _action}
