"""Tool names that every MCP host takes: letters, digits, `_` and `-`, and at most 64 of them."""

from collections.abc import Iterable

_MAX_LENGTH = 64


def portable(name: str) -> str:
    return name.replace(".", "_")


def unportable(names: Iterable[str]) -> dict[str, str]:
    """The public names that have no portable form of their own, each with the reason."""
    taken: dict[str, str] = {}
    reasons = {}
    for name in names:
        if (first := taken.setdefault(portable(name), name)) != name:
            both = " and ".join(f"`{each}`" for each in sorted((first, name)))
            reasons[name] = f"{both} both become `{portable(name)}`"
        elif len(name) > _MAX_LENGTH:
            reasons[name] = f"`{name}` has more than {_MAX_LENGTH} characters"
    return reasons
