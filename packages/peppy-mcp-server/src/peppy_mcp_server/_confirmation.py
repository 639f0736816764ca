"""The question that stands between a call and its goal, and what counts as an answer."""

from typing import Any

from peppy_schema import ActionEntry, printable

from ._jsonrpc import encode
from ._profiles import Profile

KEY = "confirmation"
"""Of the question among `inputRequests`, and of its answer among `inputResponses`."""


def can_ask(capabilities: dict[str, Any]) -> bool:
    """Whether a client shows forms. One that names no mode of elicitation does."""
    modes = capabilities.get("elicitation")
    return type(modes) is dict and ("form" in modes or "url" not in modes)


def question(entry: ActionEntry, arguments: Any, profile: Profile) -> dict[str, Any]:
    """An elicitation request. A model chose the arguments, so they stay on one visible line."""
    shown = printable(encode(arguments).decode())
    message = f"Run `{entry.name}`?\n{entry.description}\nArguments: {shown}"
    # An empty form would be accepted by some hosts without asking anyone.
    confirm: dict[str, Any] = {"type": "boolean", "title": "Run this action"}
    if profile == "tools":
        confirm["default"] = False  # Codex otherwise preselects yes.
    form = {"type": "object", "properties": {"confirm": confirm}, "required": ["confirm"]}
    return {
        "method": "elicitation/create",
        "params": {"mode": "form", "message": message, "requestedSchema": form},
    }


def verdict(answer: Any) -> bool | None:
    """Yes, no, or `None` for an answer that says neither."""
    match answer:
        case {"action": "accept", "content": {"confirm": bool(confirm)}}:
            return confirm
        case {"action": "decline" | "cancel"}:
            return False
    return None
