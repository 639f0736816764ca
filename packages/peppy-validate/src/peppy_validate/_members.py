"""The rules that hold a selected member to its contract. None of them does I/O."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from peppy_mapping import static_size, unconvertible
from peppy_schema import (
    INTEGER_RANGES,
    Action,
    ActionEntry,
    Contract,
    ContractDraft,
    Entry,
    Field,
    Finding,
    MessageFormat,
    Primitive,
    Review,
    Service,
    ServiceEntry,
    Target,
    Topic,
    TopicEntry,
    did_you_mean,
    excuse_section,
    is_addressable,
)

from ._representation import check_representation, describe

# Keeps a report on a huge contract in proportion to the number of mistakes.
_MAX_LISTED = 50

_UNADDRESSABLE = "cannot be reached: Zenoh keys reserve the name `_` and each of `/ @ * $ ? #`"


class _Facts(NamedTuple):
    """What the rules need to know of a member."""

    unconvertible: list[str]
    fields: dict[str, dict[str, Field]]
    """Those of each of its messages, as `_formats` names them."""
    size: int | None
    """The static maximum of a topic's message, or of a service's response."""


def check_members(review: Review, target: Target, draft: ContractDraft) -> None:
    """Add each way in which a target's entries do not fit its contract."""
    contract, members = draft.contract, members_of(draft.contract)
    if contract.name == "_":
        message = f"target `{target.name}` cannot be reached: Zenoh keys reserve the name `_`"
        review.add([Finding("unaddressable-member", (*target.at, "contract", "name"), message)])
    sections = {"topic": target.topics, "service": target.services, "action": target.actions}
    for kind, entries in sections.items():
        for entry in entries:
            if (kind, entry.member) in draft.broken:
                continue
            if entry.member in members[kind]:
                subject = f"{kind} `{entry.member}` of target `{target.name}`"
                findings = _check_member(entry, _facts(draft, kind, entry.member))
                review.add(f._replace(message=f"{subject} {f.message}") for f in findings)
            elif kind not in draft.incomplete and not review.is_spoiled(entry.at):
                other = next((k for k, known in members.items() if entry.member in known), None)
                if other:
                    excuse_section(review, entry.at, other)
                review.add([_unknown_member(target, contract, kind, entry, other)])


def members_of(contract: Contract) -> dict[str, Mapping[str, Any]]:
    return {"topic": contract.topics, "service": contract.services, "action": contract.actions}


def listing(names: Collection[str]) -> str:
    text = ", ".join(f"`{name}`" for name in islice(names, _MAX_LISTED)) or "none"
    return text if len(names) <= _MAX_LISTED else f"{text} and {len(names) - _MAX_LISTED} more"


def _unknown_member(
    target: Target, contract: Contract, kind: str, entry: Entry, other: str | None
) -> Finding:
    """`other` is the kind of a member that does have the name."""
    members = members_of(contract)[kind]
    message = (
        f"target `{target.name}` selects {kind} member `{entry.member}`, but contract "
        f"`{contract.identity}` declares no such {kind} (declared {kind}s: {listing(members)})"
    )
    at = (*entry.at, "member")
    if other:
        hint = f"`{entry.member}` is one of its {other}s, so select it under `{other}s`"
        return Finding("wrong-member-kind", at, message, hint)
    return Finding("unknown-member", at, message, did_you_mean(entry.member, members))


@lru_cache(maxsize=1024)  # Many entries may select one large member.
def _facts(draft: ContractDraft, kind: str, name: str) -> _Facts:
    formats = _formats(members_of(draft.contract)[kind][name])
    reasons = [
        f"has a {role} that cannot be converted to a public schema: {reason}"
        for role, message_format in formats.items()
        for reason in unconvertible(message_format)
    ]
    fields = {role: message_format.by_name() for role, message_format in formats.items()}
    return _Facts(reasons, fields, static_size([*formats.values()][-1]))


def why_unselectable(draft: ContractDraft, kind: str, name: str) -> str | None:
    """Why no entry for a member can pass the check, whatever its policies."""
    if not (is_addressable(name) and is_addressable(draft.contract.name)):
        return f"it {_UNADDRESSABLE}"
    if name != name.strip():
        return "its name has white space around it"
    return next((f"it {reason}" for reason in _facts(draft, kind, name).unconvertible), None)


def _check_member(entry: Entry, facts: _Facts) -> Iterator[Finding]:
    at = (*entry.at, "member")
    if not is_addressable(entry.member):
        yield Finding("unaddressable-member", at, _UNADDRESSABLE)
    for message in facts.unconvertible:
        yield Finding("unconvertible-format", at, message)
    match entry:
        case TopicEntry():
            yield from check_representation(entry, "message", facts.fields["message"])
            yield from _size_policy(entry, facts.size)
        case ServiceEntry():
            yield from _restrict(entry, facts.fields["request"])
            yield from check_representation(entry, "response", facts.fields["response"])
            yield from _size_policy(entry, facts.size)
        case ActionEntry() if entry.progress_timeout_ms and not facts.fields["feedback message"]:
            at, message = (*entry.at, "progress_timeout_ms"), "has no feedback to show progress"
            yield Finding("progress-timeout-without-feedback", at, message, "use `deadline_ms`")


def _formats(member: Topic | Service | Action) -> dict[str, MessageFormat]:
    match member:
        case Topic():
            return {"message": member.message}
        case Service():
            return {"request": member.request, "response": member.response}
        case Action():
            return {
                "goal request": member.goal_request,
                "goal response": member.goal_response,
                "feedback message": member.feedback,
                "result": member.result,
            }


def _size_policy(entry: TopicEntry | ServiceEntry, size: int | None) -> Iterator[Finding]:
    at = (*entry.at, "on_oversize")
    if size is None and entry.on_oversize is None and isinstance(entry, TopicEntry):
        hint = "set both `max_result_bytes` and `on_oversize`"
        yield Finding("size-policy-missing", at, "has no static maximum size", hint)
    elif size is not None and entry.on_oversize is not None:
        message = f"never exceeds {size} bytes, so `on_oversize` cannot apply"
        yield Finding("size-policy-unneeded", at, message, "remove it")
    limit = entry.max_result_bytes
    if size is not None and limit is not None and limit < size:
        message = f"has `max_result_bytes` {limit}, below its static maximum of {size} bytes"
        at = (*entry.at, "max_result_bytes")
        yield Finding("size-limit-too-small", at, message, f"raise it to {size} or remove it")


def _restrict(entry: ServiceEntry, fields: dict[str, Field]) -> Iterator[Finding]:
    for name, bounds in entry.restrict.items():
        at, restricts = (*entry.at, "restrict", name), f"restricts `{name}`"
        field = fields.get(name)
        if field is None:
            message = f"{restricts}, which is not a top-level field of the request"
            hint = did_you_mean(name, fields)
            yield Finding("restrict-unknown-field", at, message, hint, key=True)
            continue
        token = field.type.token if isinstance(field.type, Primitive) else ""
        if token in ("u64", "i64"):
            message = f"{restricts}, but `{token}` is published as a decimal string"
            hint = "use a narrower type in the contract"
            yield Finding("restrict-64-bit", at, message, hint, key=True)
        elif token in INTEGER_RANGES:
            low, high = INTEGER_RANGES[token]
            for side, bound in (("min", bounds.min), ("max", bounds.max)):
                if bound is not None and not (type(bound) is int and low <= bound <= high):
                    message = f"{restricts} with `{side}` {bound}, which does not fit `{token}`"
                    hint = f"use an integer from {low} to {high}"
                    yield Finding("restrict-bound", (*at, side), message, hint)
        elif token not in ("f32", "f64"):
            message = f"{restricts}, which is {describe(field.type)}, not a number"
            yield Finding("restrict-not-numeric", at, message, key=True)
