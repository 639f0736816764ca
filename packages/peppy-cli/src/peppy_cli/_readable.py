"""An endpoint's lists, answers and health, for a person. Each line is safe to print as it is."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from peppy_schema import printable

from ._table import table
from ._terminal import styled

if TYPE_CHECKING:
    from peppy_mcp_server import client

_LONGEST_TEXT = 2000
_LONGEST_LIST = 20
_COLOURS = {"fresh": "green", "stale": "yellow", "unavailable": "red", "refused": "red"}


def listing(resources: Sequence[dict[str, Any]], tools: Sequence[dict[str, Any]]) -> Iterator[str]:
    for heading, listed in (("Resources", resources), ("Tools", tools)):
        yield f"{heading}:{'' if listed else ' none'}"
        for each in listed:
            yield f"  {styled(each['name'], bold=True)}{_effect(each.get('annotations'))}"
            yield from (f"    {printable(line)}" for line in _description(each))
            if arguments := _shape(each.get("inputSchema")).removeprefix("{}"):
                yield f"    {styled(arguments, dim=True)}"


def fields(answer: "client.Answer") -> Iterator[str]:
    if not isinstance(answer.value, dict) or not answer.value:
        yield printable(_short(answer.value))
        return
    picture = answer.picture()
    for name, value in answer.value.items():
        if picture and name == picture.field:
            shown = f"a {picture.format} of {len(picture.data):,} bytes; save it with --output FILE"
        else:
            shown = printable(_short(value))
        yield f"{styled(name, bold=True)}: {shown}"


def health(resources: "Sequence[client.Health]") -> Iterator[str]:
    if not resources:
        yield "The endpoint answers, and has no resources."
        return
    rows = [
        (
            printable(each.name),
            each.state,
            _of(each.age_ms, each.max_age_ms, "ms"),
            _of(each.received_hz, None, "Hz"),
            _of(each.accepted_hz, each.max_hz, "Hz"),
        )
        for each in resources
    ]
    for line in table(("RESOURCE", "STATE", "AGE", "RECEIVED", "ACCEPTED"), rows):
        for state, colour in _COLOURS.items():
            line = line.replace(f" │ {state} ", f" │ {styled(state, fg=colour)} ", 1)
        yield line
    for each in resources:
        if each.diagnosis:
            yield f"{styled(each.name, bold=True)}: {printable(each.diagnosis)}"


def _of(value: float | None, limit: float | None, unit: str) -> str:
    if value is None:
        return "-"
    return f"{value:.10g} {unit}" + (f" (max {limit:.10g})" if limit else "")


def _description(listed: dict[str, Any]) -> list[str]:
    return str(listed.get("description", "")).splitlines()


def _effect(hints: Any) -> str:
    match hints:
        case {"readOnlyHint": True}:
            return " (read-only)"
        case {"destructiveHint": True}:
            return f" ({styled('safety-sensitive', fg='red')})"
    return ""


def _shape(schema: Any) -> str:
    """The arguments that a JSON Schema takes, such as `{"speed": integer -10..10}`."""
    match schema:
        case {"type": "object", "properties": dict(properties)}:
            required = schema.get("required")
            parts = (
                f'"{name}"{"" if isinstance(required, list) and name in required else "?"}: '
                + _shape(each)
                for name, each in properties.items()
            )
            return f"{{{', '.join(parts)}}}"
        case {"type": "array", "items": items}:
            return f"[{_shape(items)}, ...]"
        case {"type": "string", "contentEncoding": kind} | {"type": "string", "format": kind}:
            return f"{kind} string"
        case {"type": kind} if "minimum" in schema or "maximum" in schema:
            return f"{kind} {schema.get('minimum', '')}..{schema.get('maximum', '')}"
        case {"type": kind}:
            return "{}" if kind == "object" else str(kind)
    return ""


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_short(key)}: {_short(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        more = [f"... ({len(value):,} items)"] if len(value) > _LONGEST_LIST else []
        return f"[{', '.join([*map(_short, value[:_LONGEST_LIST]), *more])}]"
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{_short(value[:60])}... ({len(value):,} characters)"
    return json.dumps(value, ensure_ascii=False)
