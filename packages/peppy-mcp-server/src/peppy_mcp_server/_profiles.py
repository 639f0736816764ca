"""The two views of one catalog: which tools each lists, and under which names.

`full` is the catalog as written. `tools` is for hosts that refuse a dot in a name, show a model
no resources, or cannot follow a task.
"""

from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from peppy_mapping import ActionTool, Catalog, ServiceTool, json_schema, portable, unportable
from peppy_schema import CallRecord, Object

Profile = Literal["full", "tools"]

PROFILES: tuple[Profile, ...] = get_args(Profile)

USE_TOOLS_PROFILE = "add `?profile=tools` to the URL, or over stdio give `--profile tools`"


class ProfileRefused(Exception):
    """The exposure's names do not fit the `tools` profile."""


class ReadingTool(NamedTuple):
    """Answers with the snapshot of a resource."""

    description: str
    uri: str


Tool = ServiceTool | ActionTool | ReadingTool | CallRecord


def tools_of(catalog: Catalog, profile: Profile) -> dict[str, tuple[str, Tool]]:
    """By the name that a client calls, each with its name as written. Raises `ProfileRefused`."""
    tools: dict[str, Tool] = {tool.entry.name: tool for tool in catalog.tools}
    tools |= {tool.entry.name: tool for tool in catalog.tasks}
    for resource in catalog.resources:
        if picture := resource.entry.picture:
            tools[picture.tool] = ReadingTool(picture.description, resource.uri)
        if profile == "tools":
            tools[resource.entry.name] = ReadingTool(resource.entry.description, resource.uri)
    if catalog.call_record:
        tools[catalog.call_record.tool] = catalog.call_record
    if profile == "full":
        return {name: (name, tool) for name, tool in tools.items()}
    if reasons := "; ".join(unportable(tools).values()):
        identity = f"{catalog.name}:{catalog.tag}"
        raise ProfileRefused(f"`{identity}` cannot be served in the `tools` profile: {reasons}")
    return {portable(name): (name, _renamed(tool)) for name, tool in tools.items()}


def _renamed(tool: Any) -> Tool:
    """So that its errors and its question name the tool that the model called."""
    if isinstance(tool, ReadingTool | CallRecord):
        return tool
    renamed: Tool = replace(tool, entry=replace(tool.entry, name=portable(tool.entry.name)))
    return renamed


def check_profile(catalog: Catalog, profile: Profile) -> None:
    """Raises `ProfileRefused`."""
    tools_of(catalog, profile)


def describe(name: str, tool: Tool, profile: Profile) -> dict[str, Any]:
    """Its entry in `tools/list`."""
    published: dict[str, Any]
    if isinstance(tool, ReadingTool | CallRecord):
        published = {"operation": "read_only", "input_schema": json_schema(Object())}
        published["description"] = tool.description
    else:
        published = tool.to_json()
    described = {
        "name": name,
        "description": published["description"],
        "inputSchema": published["input_schema"],
    }
    if "output_schema" in published and "representation" not in published:
        described["outputSchema"] = published["output_schema"]
    # A hint that is left out means "may destroy" or "may not be idempotent": all that we know.
    hints = {"readOnlyHint": published["operation"] == "read_only"}
    if hints["readOnlyHint"]:
        hints["destructiveHint"] = False
        if profile == "tools":  # `full` gives exactly the hints that Peppy does.
            hints["idempotentHint"] = True
    elif published.get("safety_sensitive"):
        hints["destructiveHint"] = True
    return described | {"annotations": hints}
