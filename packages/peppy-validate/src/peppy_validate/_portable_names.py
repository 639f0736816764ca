"""Warns of public names that would keep an exposure out of the `tools` profile."""

from collections.abc import Iterator

from peppy_mapping import unportable
from peppy_schema import Exposure, Finding, Pointer


def unportable_names(exposure: Exposure) -> Iterator[Finding]:
    places: dict[str, Pointer] = {}
    if exposure.call_record:
        places[exposure.call_record.tool] = ("call_record", "tool")
    for target in exposure.targets:
        for topic in target.topics:
            places[topic.name] = (*topic.at, "resource")
            if topic.picture:
                places[topic.picture.tool] = (*topic.at, "picture", "tool")
        for entry in (*target.services, *target.actions):
            places[entry.name] = (*entry.at, "tool")
    for name, reason in unportable(places).items():
        message = f"the `tools` profile, which most hosts need, cannot be served: {reason}"
        yield Finding("unportable-name", places[name], message, "rename it", severity="warning")
