"""From a launcher to its plan, or to every reason why it has none. It changes nothing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from peppy_schema import (
    Document,
    Finding,
    InvalidDocument,
    Launcher,
    Pointer,
    Review,
    Violation,
    dotted,
    draft_launcher,
    read_document,
)

from ._check import Checked, unparsed
from ._deployments import BESIDE_PEPPY, Deployments
from ._instances import Instances
from ._placement import Places, check_places
from ._places import Unresolved
from ._plan import Plan
from ._resolver import Resolver

_COMPOSITION = ("components", "adjustments", "constraints")
_OF_INSTANCES = (("daemon_scopes",), *(("framework", k) for k in ("clock", "clocks", "restart")))


@dataclass(frozen=True, slots=True)
class Resolved:
    """There is a plan exactly when no result has an error."""

    results: list[Checked]
    plan: Plan | None = None


def resolve_launcher(
    reference: str | os.PathLike[str],
    resolver: Resolver,
    places: Places | None = None,
    *,
    local: bool = False,
    to_launch: bool = False,
) -> Resolved:
    """Resolve the launcher in a file, or the one that `resolver` finds under a bare name.

    `places` binds its `core_nodes`, and `local` binds them all to this machine. `to_launch` also
    refuses what only a launch would: container nodes, and placeholders left unbound.
    """
    reference = os.fspath(reference)
    try:
        launcher, review = draft_launcher(_find(reference, resolver))
    except Unresolved as error:
        violation = Violation("launcher-unresolved", str(error), reference, hint=error.hint)
        return Resolved([Checked(reference, None, (violation,), kind="launcher")])
    except InvalidDocument as error:
        return Resolved([unparsed(error, "launcher")])
    if local:
        places = dict.fromkeys(launcher.core_nodes)
    elif to_launch:
        places = places or {}

    review.add(_cannot_run(launcher, review))
    check_places(review, launcher, places)
    sources = Deployments(review, resolver, to_launch)
    deployed = [(each, sources.resolve(each)) for each in launcher.deployments]
    nodes = [(instance, node) for deployment, node in deployed for instance in deployment.instances]
    instances = Instances(review, resolver, nodes, places or {}, _names_all(launcher, review))
    plan = Plan(
        launcher.name,
        {node.manifest.identity: node.node for _, node in nodes if node},
        instances.in_waves(),
    )
    if to_launch and not nodes and not review.violations:
        review.add([Finding("nothing-to-launch", ("deployments",), "the launcher has no instance")])
    own = Checked(launcher.document.path, launcher.name, review.violations, kind="launcher")
    # An exposure may be in several deployments.
    results = list(
        {(each.path, each.violations): each for each in (own, *sources.results)}.values()
    )
    return Resolved(results, plan if all(checked.ok for checked in results) else None)


def _find(reference: str, resolver: Resolver) -> Document:
    if os.sep in reference or reference.endswith(".json5"):
        return read_document(reference)
    return resolver.find("launcher", reference)


def _cannot_run(launcher: Launcher, review: Review) -> Iterator[Finding]:
    value = review.sound_value()
    if composed := [key for key in _COMPOSITION if key in value]:
        message = f"the launcher is composed, with {', '.join(f'`{key}`' for key in composed)}"
        message += ", and launcher components are not run here"
        # They add to and change the deployments, so those cannot be judged alone.
        yield Finding("cannot-run", (composed[0],), message, BESIDE_PEPPY, key=True, spoils=((),))
    places: list[Pointer] = [(*i.at, *keys) for i in launcher.instances for keys in _OF_INSTANCES]
    for at in [("framework",), *places]:
        if _is_written(value, at):
            message = f"{dotted(at)} is not run here"
            yield Finding("cannot-run", at, message, BESIDE_PEPPY, key=True)


def _is_written(value: Any, at: Pointer) -> bool:
    try:
        reduce(getitem, at, value)
    except (LookupError, TypeError):
        return False
    return True


def _names_all(launcher: Launcher, review: Review) -> bool:
    """Whether the id of every instance could be read."""
    lists = ((*deployment.at, "instances") for deployment in launcher.deployments)
    ids = ((*instance.at, "instance_id") for instance in launcher.instances)
    return not any(map(review.is_spoiled, (*lists, *ids)))
