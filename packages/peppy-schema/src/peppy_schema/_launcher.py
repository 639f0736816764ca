"""`launcher/v1`: the instances of a stack, and how they are linked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._document import Document
from ._positions import Pointer
from ._raw import identity_in
from ._review import Finding, Review
from ._structure import require_kind, review_structure

# Each makes a loader or a shell run other code than the node's.
_UNSAFE_VARIABLES = frozenset(
    """LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT LD_DEBUG DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH
    DYLD_FRAMEWORK_PATH BASH_ENV ENV CDPATH IFS SHELLOPTS BASHOPTS PS4 PROMPT_COMMAND GLOBIGNORE
    """.split()  # noqa: SIM905
)
_DAEMON_VARIABLES = ("PEPPY_RUNTIME_CONFIG", "PEPPY_MCP_SERVE_SPEC", "PEPPY_PROCESS_MARK")


@dataclass(frozen=True, slots=True)
class InstanceEntry:
    instance_id: str
    arguments: Mapping[str, Any]
    env_vars: Mapping[str, str]
    links: Mapping[str, Any]
    """As written: an instance id, a list of them, or `{ vacant }`."""
    core_node: str | None
    """One of the launcher's placeholders."""
    use_sim_time: bool
    at: Pointer = field(compare=False)


@dataclass(frozen=True, slots=True)
class DeploymentEntry:
    node: str
    """As `name:tag`. Empty where the source is exposures."""
    exposures: Mapping[str, Pointer]
    """Each `name:tag`, and where it is listed."""
    instances: tuple[InstanceEntry, ...]
    at: Pointer = field(compare=False)


@dataclass(frozen=True, slots=True)
class Launcher:
    name: str
    core_nodes: Mapping[str, Pointer]
    """Each placeholder, and where it is listed."""
    deployments: tuple[DeploymentEntry, ...]
    document: Document = field(compare=False, repr=False)

    @property
    def instances(self) -> Iterator[InstanceEntry]:
        return (instance for deployment in self.deployments for instance in deployment.instances)


def draft_launcher(document: Document) -> tuple[Launcher, Review]:
    """The launcher as far as it can be read. Raises `InvalidDocument` only for another kind."""
    require_kind(document, "launcher")
    review = review_structure(document, "launcher")
    value = review.sound_value()
    core_nodes = _each_once(review, "core node", value.get("core_nodes", ()), ("core_nodes",))
    deployments = enumerate(value.get("deployments", ()))
    launcher = Launcher(
        name=Path(document.path).stem,
        core_nodes=core_nodes,
        deployments=tuple(_deployment(review, d, ("deployments", i)) for i, d in deployments),
        document=document,
    )
    review.add(_parse_rules(launcher))
    return launcher, review


def _each_once(review: Review, noun: str, written: list[Any], at: Pointer) -> dict[str, Pointer]:
    places: dict[str, Pointer] = {}
    for index, text in enumerate(written):
        name, place = "".join(text.split()) if text else "", (*at, index)
        if name and places.setdefault(name, place) != place:
            message = f"{noun} `{name}` is listed twice"
            if noun == "exposure":
                review.add([Finding("exposure-listed-twice", place, message)])
            else:
                review.add([Finding("listed-twice", place, message)])
    return places


def _deployment(review: Review, written: dict[str, Any], at: Pointer) -> DeploymentEntry:
    source, place = written.get("source", {}), (*at, "source")
    node = ""
    if review.is_whole(place) and "exposures" not in source:
        node = identity_in(source) or "".join(source.get("name", "").split())
    exposures = _each_once(review, "exposure", source.get("exposures", ()), (*place, "exposures"))
    instances = enumerate(written.get("instances", ()))
    return DeploymentEntry(
        node, exposures, tuple(_instance(each, (*at, "instances", i)) for i, each in instances), at
    )


def _instance(written: dict[str, Any], at: Pointer) -> InstanceEntry:
    return InstanceEntry(
        instance_id=written.get("instance_id", ""),
        arguments=written.get("arguments", {}),
        env_vars=written.get("env_vars", {}),
        links=written.get("links", {}),
        core_node=written.get("core_node"),
        use_sim_time=written.get("framework", {}).get("use_sim_time", False),
        at=at,
    )


def _parse_rules(launcher: Launcher) -> Iterator[Finding]:
    firsts: dict[str, InstanceEntry] = {}
    for instance in launcher.instances:
        name, at = instance.instance_id, (*instance.at, "instance_id")
        if name and firsts.setdefault(name, instance) is not instance:
            yield Finding("listed-twice", at, f"instance id `{name}` is given twice", spoils=(at,))
        for variable in instance.env_vars:
            if variable.upper() in _UNSAFE_VARIABLES:
                why = "it changes which code a process runs"
            elif variable in _DAEMON_VARIABLES:
                why = "the daemon sets it"
            else:
                continue
            place, message = (*instance.at, "env_vars", variable), f"`{variable}` is refused: {why}"
            yield Finding("env-var-refused", place, message, key=True)
