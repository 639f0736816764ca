"""A real provider for any contract, with made-up behaviour."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from typing import Any

from peppy_mapping import ActionTool, Catalog, Resource, ServiceTool, to_json
from peppy_schema import (
    Action,
    Field,
    Message,
    MessageFormat,
    Primitive,
    Service,
    ServiceEntry,
    Topic,
    TopicEntry,
)
from peppy_wire import Goal, Node, Provider

from ._mock_camera import DEPTH_ENCODING, camera
from ._plausible import FPS, echo, plausible, shortened

_GOAL_STEPS = 20
_GOAL_SECS = 2.0


def mock(node: Node, target: str, catalogs: Iterable[Catalog]) -> None:
    """Provide the members that the catalogs select from one target."""
    sharing = [catalog for catalog in catalogs if target in catalog.contracts]
    contract = sharing[0].contracts[target]
    provider = node.implement(contract)
    for name, topics in _entries(target, (c.resources for c in sharing)).items():
        _mock_topic(provider, contract.topics[name], topics)
    for name, services in _entries(target, (c.tools for c in sharing)).items():
        _mock_service(provider, contract.services[name], services)
    for name, actions in _entries(target, (c.tasks for c in sharing)).items():
        deadline_ms = min(entry.deadline_ms or entry.progress_timeout_ms for entry in actions)
        _mock_action(provider, contract.actions[name], min(_GOAL_SECS, deadline_ms / 2000))


def _entries(
    target: str, sections: Iterable[Iterable[Resource | ServiceTool | ActionTool]]
) -> dict[str, list[Any]]:
    """The entries that select each member of the target; several exposures may select one."""
    by_member: dict[str, list[Any]] = {}
    for published in chain.from_iterable(sections):
        if published.target == target:
            by_member.setdefault(published.entry.member, []).append(published.entry)
    return by_member


def _mock_topic(provider: Provider, topic: Topic, entries: list[TopicEntry]) -> None:
    capture = camera(topic.message, entries)
    fit = _fitter(topic.message, entries)
    steps = count(1)
    # Often enough that the strictest reader never finds it stale.
    hz = min(max(FPS, 4000 / min(entry.max_age_ms for entry in entries)), 100)

    @provider.topic(topic.name, hz=hz)
    def next_message() -> Message:
        return fit(plausible(topic.message, next(steps))) | (capture() if capture else {})


def _mock_service(provider: Provider, service: Service, entries: list[ServiceEntry]) -> None:
    pictured = [entry for entry in entries if entry.representation]
    capture = camera(service.response, pictured) if pictured else None
    fit = _fitter(service.response, entries)
    # What tells of a depth stream agrees with the frames on it.
    labelled = Field("encoding", Primitive("string")) in service.response.fields
    label = {"encoding": DEPTH_ENCODING} if labelled and "depth" in service.name else {}

    @provider.service(service.name)
    def answer(request: Message) -> Message:
        echoed = echo(service.request, request, service.response)
        return fit(plausible(service.response) | label) | echoed | (capture() if capture else {})


def _fitter(
    kind: MessageFormat, entries: Sequence[TopicEntry | ServiceEntry]
) -> Callable[[Message], Message]:
    """Shortens messages if the usual ones come near a size cap."""
    caps = [entry.max_result_bytes for entry in entries if entry.max_result_bytes]
    if caps and min(caps) < 2 * len(json.dumps(to_json(kind)(plausible(kind)))):
        return lambda message: shortened(kind, message)
    return lambda message: message


def _mock_action(provider: Provider, action: Action, seconds: float) -> None:
    @provider.action(action.name, accept=lambda _: plausible(action.goal_response))
    def work(goal: Goal) -> Message:
        step = 0
        while step < _GOAL_STEPS and goal.sleep(seconds / _GOAL_STEPS):
            step += 1
            goal.feedback(plausible(action.feedback, step, step / _GOAL_STEPS))
        result = plausible(action.result, step, step / _GOAL_STEPS)
        if step == _GOAL_STEPS:
            return result | echo(action.goal_request, goal.request, action.result)
        return result | ({"success": False} if result.get("success") is True else {})
