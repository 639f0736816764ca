"""`contract/v1`: the topics, services and actions that a kind of node offers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

from ._document import Document, StrPath, read_document
from ._message_format import MessageFormat, build_object
from ._raw import SECTIONS, repeats
from ._structure import require_kind, require_structure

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


def is_addressable(name: str) -> bool:
    """Whether a name can be one segment of a Zenoh key, and match nothing but itself."""
    return name not in ("", "_") and not re.search(r"[/@*$?#]", name)


def load_contract(path: StrPath) -> Contract:
    """Read a contract file. Raises `InvalidDocument` with every violation."""
    return parse_contract(read_document(path))


def parse_contract(document: Document) -> Contract:
    """Raises `InvalidDocument` with every violation."""
    require_kind(document, "contract")
    interfaces = document.value.get("interfaces")
    declared_twice = (
        document.violation("member-declared-twice", at, f"{kind} `{name}` is declared twice")
        for at, kind, name in repeats(interfaces, ("interfaces",), "name")
    )
    require_structure(document, "contract", declared_twice)

    manifest = document.value["manifest"]
    topics, services, actions = (interfaces.get(section, ()) for section in SECTIONS)
    return Contract(
        name=manifest["name"],
        tag=manifest["tag"],
        labels=tuple(manifest.get("labels", ())),
        topics=MappingProxyType({topic["name"]: _topic(topic) for topic in topics}),
        services=MappingProxyType({service["name"]: _service(service) for service in services}),
        actions=MappingProxyType({action["name"]: _action(action) for action in actions}),
        document=document,
    )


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
