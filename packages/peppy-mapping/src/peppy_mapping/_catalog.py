"""The catalog: all that an endpoint for one exposure publishes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from peppy_schema import (
    Action,
    ActionEntry,
    CallRecord,
    Contract,
    Entry,
    Exposure,
    Service,
    ServiceEntry,
    Topic,
    TopicEntry,
)

from ._json_schema import SCHEMA_MAPPING_VERSION, json_schema

BUNDLE_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Resource:
    target: str
    entry: TopicEntry
    topic: Topic

    @property
    def uri(self) -> str:
        return f"peppy://resource/{self.entry.name}"

    def to_json(self) -> dict[str, Any]:
        entry = self.entry
        return _present(
            name=entry.name,
            uri=self.uri,
            **_origin(self.target, entry),
            policies={
                "freshness": {"max_age_ms": entry.max_age_ms},
                "update": {"max_hz": entry.max_hz},
                **_content_policies(entry),
            },
            picture=asdict(entry.picture) if entry.picture else None,
            schema=json_schema(self.topic.message),
        )


@dataclass(frozen=True, slots=True)
class ServiceTool:
    target: str
    entry: ServiceEntry
    service: Service

    def to_json(self) -> dict[str, Any]:
        return _present(
            name=self.entry.name,
            **_origin(self.target, self.entry),
            operation=self.entry.operation,
            deadline_ms=self.entry.deadline_ms,
            **_content_policies(self.entry),
            input_schema=json_schema(self.service.request, self.entry.restrict),
            output_schema=json_schema(self.service.response),
        )


@dataclass(frozen=True, slots=True)
class ActionTool:
    target: str
    entry: ActionEntry
    action: Action

    def to_json(self) -> dict[str, Any]:
        feedback = self.action.feedback
        return _present(
            name=self.entry.name,
            **_origin(self.target, self.entry),
            operation="long_running",
            safety_sensitive=self.entry.safety_sensitive,
            confirmation_required=self.entry.confirmation_required,
            deadline_ms=self.entry.deadline_ms,
            progress_timeout_ms=self.entry.progress_timeout_ms,
            input_schema=json_schema(self.action.goal_request),
            output_schema=json_schema(self.action.result),
            feedback_schema=json_schema(feedback) if feedback.fields else None,
        )


@dataclass(frozen=True, slots=True)
class Catalog:
    name: str
    tag: str
    title: str
    instructions: str | None
    contracts: Mapping[str, Contract]
    """The contract of each target."""
    resources: tuple[Resource, ...]
    tools: tuple[ServiceTool, ...]
    tasks: tuple[ActionTool, ...]
    call_record: CallRecord | None = None

    @property
    def path(self) -> str:
        """Of its endpoint, on the server's port."""
        return f"/{self.name}/{self.tag}/mcp"

    def to_json(self) -> dict[str, Any]:
        """The public part, as `peppy mcp catalog` prints it."""
        return {
            "bundle_format": BUNDLE_FORMAT,
            "schema_mapping_version": SCHEMA_MAPPING_VERSION,
            "exposure": {"name": self.name, "tag": self.tag},
            "server": _present(title=self.title, instructions=self.instructions),
            "contracts": [
                {"name": c.name, "tag": c.tag, "sha256": c.document.sha256, "link_id": target}
                for target, c in self.contracts.items()
            ],
            "resources": [resource.to_json() for resource in self.resources],
            "tools": [tool.to_json() for tool in self.tools],
            "tasks": [task.to_json() for task in self.tasks],
            **({"call_record": asdict(self.call_record)} if self.call_record else {}),
        }


def derive_catalog(exposure: Exposure, contracts: Mapping[str, Contract]) -> Catalog:
    """The catalog of an exposure that validates against `contracts`, given by target."""
    targets = [(target, contracts[target.name]) for target in exposure.targets]
    return Catalog(
        name=exposure.name,
        tag=exposure.tag,
        title=exposure.title,
        instructions=exposure.instructions,
        contracts={target.name: contract for target, contract in targets},
        resources=tuple(
            Resource(target.name, entry, contract.topics[entry.member])
            for target, contract in targets
            for entry in target.topics
        ),
        tools=tuple(
            ServiceTool(target.name, entry, contract.services[entry.member])
            for target, contract in targets
            for entry in target.services
        ),
        tasks=tuple(
            ActionTool(target.name, entry, contract.actions[entry.member])
            for target, contract in targets
            for entry in target.actions
        ),
        call_record=exposure.call_record,
    )


def _origin(target: str, entry: Entry) -> dict[str, str]:
    return {"description": entry.description, "target": target, "member": entry.member}


def _content_policies(entry: TopicEntry | ServiceEntry) -> dict[str, Any]:
    return _present(
        representation=_present(**asdict(entry.representation)) if entry.representation else None,
        max_result_bytes=entry.max_result_bytes,
        on_oversize=entry.on_oversize,
    )


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
