"""A catalog as JSON, derived just now or saved earlier, read by public name."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from peppy_schema import Finding, Pointer, dotted

from ._catalog import BUNDLE_FORMAT

KINDS = {"resources": "resource", "tools": "service", "tasks": "action"}
"""The lists of a catalog, and what each holds."""

_CONTRACT_KEYS = ("link_id", "name", "tag", "sha256")


class Binding(NamedTuple):
    """What a public name reaches."""

    kind: str
    target: str = ""
    contract: str = ""
    member: str = ""

    def __str__(self) -> str:
        if self.kind == "call record":
            return "the calls of all clients"
        return f"`{self.member}` of target `{self.target}` (`{self.contract}`)"


class Named(NamedTuple):
    name: str
    binding: Binding
    value: Mapping[str, Any]
    at: Pointer

    def __str__(self) -> str:
        return f"{self.binding.kind} `{self.name}`"


class Published:
    """Of a catalog in which `catalog_flaws` finds nothing."""

    def __init__(self, value: Mapping[str, Any]) -> None:
        self.value = value
        self.contracts = {contract["link_id"]: contract for contract in value["contracts"]}
        self.places = {target: ("contracts", index) for index, target in enumerate(self.contracts)}
        self.names = {named.name: named for named in self.each_name()}

    def each_name(self) -> Iterator[Named]:
        for section, kind in KINDS.items():
            for index, entry in enumerate(self.value[section]):
                contract = identity_of(self.contracts[entry["target"]])
                binding = Binding(kind, entry["target"], contract, entry["member"])
                yield Named(entry["name"], binding, entry, (section, index))
                if kind == "resource" and (picture := entry.get("picture")):
                    at = (section, index, "picture")
                    yield Named(picture["tool"], binding._replace(kind="picture"), picture, at)
        if record := self.value.get("call_record"):
            yield Named(record["tool"], Binding("call record"), record, ("call_record",))


def identity_of(named: Mapping[str, Any]) -> str:
    return f"{named['name']}:{named['tag']}"


def catalog_flaws(value: Mapping[str, Any]) -> list[Finding]:
    """Why this is no catalog whose names can be told apart. The rest is judged when it differs."""
    return list(_shape(value)) or list(_references(value)) or list(_repeats(Published(value)))


def _shape(value: Mapping[str, Any]) -> Iterator[Finding]:
    if value.get("bundle_format") != BUNDLE_FORMAT:
        message = f"only a catalog with `bundle_format` {BUNDLE_FORMAT} can be compared"
        yield Finding("invalid-value", ("bundle_format",), message)
        return
    yield from _strings(value.get("exposure"), ("exposure",), "name", "tag")
    if "call_record" in value:
        yield from _strings(value["call_record"], ("call_record",), "tool")
    for section in ("contracts", *KINDS):
        if not isinstance(value.get(section), list):
            yield Finding("invalid-value", (section,), f"a catalog needs the list `{section}`")
            continue
        keys = _CONTRACT_KEYS if section == "contracts" else ("name", "target", "member")
        for index, entry in enumerate(value[section]):
            yield from _strings(entry, (section, index), *keys)
            if section == "resources" and isinstance(entry, dict) and "picture" in entry:
                yield from _strings(entry["picture"], (section, index, "picture"), "tool")


def _strings(value: Any, at: Pointer, *keys: str) -> Iterator[Finding]:
    if not (isinstance(value, dict) and all(isinstance(value.get(key), str) for key in keys)):
        listed = ", ".join(f"`{key}`" for key in keys)
        yield Finding("invalid-value", at, f"{dotted(at)} must be an object with text in {listed}")


def _references(value: Mapping[str, Any]) -> Iterator[Finding]:
    targets = set()
    for index, contract in enumerate(value["contracts"]):
        if (target := contract["link_id"]) in targets:
            yield Finding("invalid-value", ("contracts", index), f"`{target}` has two contracts")
        targets.add(target)
    for section in KINDS:
        for index, entry in enumerate(value[section]):
            if entry["target"] not in targets:
                message = f"target `{entry['target']}` is not listed under `contracts`"
                yield Finding("invalid-value", (section, index, "target"), message)


def _repeats(published: Published) -> Iterator[Finding]:
    for named in published.each_name():
        if published.names[named.name].at != named.at:
            message = f"public name `{named.name}` is claimed twice"
            yield Finding("public-name-claimed-twice", named.at, message)
