"""Why nothing arrives: looks at each resource twice, and calls no tool."""

import time
from contextlib import ExitStack, suppress
from typing import Any, Literal, NamedTuple

from .._revision import STATUS
from ._client import NOT_FRESH, Client
from ._connection import ServerError, understood
from ._updates import Updates


class Health(NamedTuple):
    """`None` stands for what there is none of, or what the server does not tell."""

    name: str
    state: Literal["fresh", "stale", "unavailable", "refused"]
    age_ms: int | None = None
    max_age_ms: int | None = None
    received_hz: float | None = None
    """Of the messages that reach the server."""
    accepted_hz: float | None = None
    """Of those that become snapshots."""
    max_hz: float | None = None
    drop_reason: str | None = None
    """Why the last message was dropped, if it was."""
    diagnosis: str | None = None


class _Look(NamedTuple):
    at: float
    status: dict[str, Any] | None
    error: ServerError | None


def diagnose(client: Client, seconds: float = 2.0) -> list[Health]:
    """The health of each resource, with its rates over that long. Raises `ClientError`."""
    resources = client.resources()
    first = [_look(client, each["uri"]) for each in resources]
    # A server that gives no status still announces each message that it accepts.
    untold = [each["uri"] for each, look in zip(resources, first, strict=True) if not look.status]
    rates: dict[str, float] = {}
    with ExitStack() as stack:
        updates = None
        with suppress(ServerError):
            updates = stack.enter_context(Updates(client.connection, untold)) if untold else None
        time.sleep(seconds if resources else 0)
        if updates:
            rates = {uri: round(updates.counts[uri] / seconds, 2) for uri in untold}
    with understood():
        return [
            _health(each["name"], before, _look(client, each["uri"]), rates.get(each["uri"]))
            for each, before in zip(resources, first, strict=True)
        ]


def _look(client: Client, uri: str) -> _Look:
    try:
        result = client.connection.request("resources/read", {"uri": uri, "_meta": {STATUS: True}})
    except ServerError as error:
        return _Look(time.monotonic(), None, error)
    with understood():
        return _Look(time.monotonic(), result.get("_meta", {}).get(STATUS), None)


def _health(name: str, before: _Look, now: _Look, announced_hz: float | None) -> Health:
    if now.error:
        if now.error.code != NOT_FRESH:
            return Health(name, "refused", diagnosis=str(now.error))
        stale = "stale" in str(now.error).replace(name, "")
        health = Health(name, "stale" if stale else "unavailable", diagnosis=str(now.error))
        return health._replace(accepted_hz=announced_hz)
    if not (before.status and now.status):
        return Health(name, "fresh", accepted_hz=announced_hz)
    status = now.status
    received, accepted = (
        round(max(status[count] - before.status[count], 0) / (now.at - before.at), 2)
        for count in ("received", "accepted")
    )
    age, max_age = status["age_ms"], status["max_age_ms"]
    health = Health(
        name,
        "unavailable" if age is None else "fresh" if age <= max_age else "stale",
        age,
        max_age,
        received,
        accepted,
        float(status["max_hz"]),
        status["drop_reason"],
    )
    return health._replace(diagnosis="; ".join(_findings(health, status)) or None)


def _findings(health: Health, status: dict[str, Any]) -> list[str]:
    findings = [status["problem"]] if status["problem"] else []
    if health.drop_reason:
        count = status["dropped_in_a_row"]
        findings.append(f"the last message was dropped ({count} in a row): {health.drop_reason}")
    if findings:
        return findings
    # The rate gate alone can keep a resource stale, however well its provider does.
    if health.received_hz and 1000 / status["max_hz"] > status["max_age_ms"]:
        return [
            f"`max_hz` of {health.max_hz:g} admits messages too seldom to keep a snapshot within "
            f"`max_age_ms` of {health.max_age_ms}"
        ]
    if health.state == "fresh":
        return []
    if not status["received"]:
        return ["no message has reached the server; is the provider publishing this topic?"]
    if health.received_hz:
        return [f"messages come too seldom for `max_age_ms` of {health.max_age_ms}"]
    return ["its provider has stopped publishing it, or does so seldom"]
