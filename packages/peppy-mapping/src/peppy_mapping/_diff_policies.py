"""How the policies of one entry changed. A looser one widens access, and a stricter one breaks
clients unless nothing that worked can now fail."""

from collections.abc import Iterator
from math import inf

from peppy_schema import Representation

from ._change import NUMBER, Change, Pair
from ._diff_schemas import is_bounded


def topic_changes(entry: Pair) -> Iterator[Change]:
    policies = entry.inner("policies")
    freshness, update = policies.inner("freshness"), policies.inner("update")
    yield from _limit(freshness, "max_age_ms", "older data passes as current", "reads may be stale")
    # Admitted messages are less than two periods apart, unless the provider is slower still.
    age, hz = freshness.take("max_age_ms", *NUMBER)[1], update.take("max_hz", *NUMBER)[1]
    stale = None if age and hz and age * hz >= 2000 else "reads between updates may be stale"
    yield from _limit(update, "max_hz", "clients see more messages", stale)
    yield from _content(policies, entry, "schema")


def service_changes(entry: Pair) -> Iterator[Change]:
    old, new = entry.take("operation", str)
    if old != new:
        hint = "it was taken for a call that changes nothing"
        if new == "read_only":
            hint = "hosts may call it without asking, and `call_record` leaves it out"
        yield Change("widens-operation", *entry.moved("operation", old, new), hint)
    later = None if old == new == "read_only" else "a request may take effect later"
    yield from _limit(entry, "deadline_ms", later, "a slow answer is now an error")
    yield from _content(entry, entry, "output_schema")


def action_changes(entry: Pair) -> Iterator[Change]:
    key = "confirmation_required"
    match entry.take(key, bool, default=False):
        case True, False:
            yield Change("widens-confirmation", *entry.says(key, "no longer needs confirmation"))
        case False, True:
            hint = "a client that cannot confirm is refused"
            yield Change("breaks-confirmation", *entry.says(key, "now needs confirmation"), hint)
    key = "safety_sensitive"
    match entry.take(key, bool, default=False):
        case True, False:
            hint = "hosts are no longer told that it changes the physical world"
            yield Change("widens-safety-flag", *entry.says(key, f"is no longer `{key}`"), hint)
        case False, True:
            yield Change("harmless-policy", *entry.says(key, f"is now `{key}`"))
    yield from _limit(entry, "deadline_ms", "a goal may run longer", "a long goal is cancelled")
    silent = "a goal may run longer with no feedback", "a quiet goal is cancelled"
    yield from _limit(entry, "progress_timeout_ms", *silent)


def record_changes(entry: Pair) -> Iterator[Change]:
    yield from _limit(entry, "keep", "clients see more of each other's calls", "calls go missing")


def _limit(
    pair: Pair, key: str, looser: str | None, stricter: str | None, default: int | None = None
) -> Iterator[Change]:
    """An upper limit. `looser` and `stricter` say what harm each way does, if it does any."""
    old, new = pair.take(key, *NUMBER, default=default)
    if old == new:
        return
    place, raised = pair.moved(key, old, new), new is None or new > (inf if old is None else old)
    if raised and looser:
        yield Change("widens-policy", *place, looser)
    elif not raised and stricter:
        yield Change("breaks-policy", *place, stricter)
    else:
        yield Change("harmless-policy", *place)


def _content(policies: Pair, entry: Pair, schema: str) -> Iterator[Change]:
    # The check keeps a cap at or above the static maximum, where there is one.
    idle = all(is_bounded(side.get(schema)) for side in (entry.old, entry.new))
    harms = (None, None) if idle else ("more gets out", "what fitted may not fit")
    yield from _limit(policies, "max_result_bytes", *harms)
    match modes := policies.take("on_oversize", str, default="reject"):
        case "reject", "downscale":
            hint = "frames that were withheld now get out"
            yield Change("widens-policy", *policies.moved("on_oversize", *modes), hint)
        case "downscale", "reject":
            hint = "large frames no longer arrive"
            yield Change("breaks-policy", *policies.moved("on_oversize", *modes), hint)
        case old, new if old != new:
            yield Change("unknown-change", *policies.moved("on_oversize", *modes))
    yield from _representation(policies.inner("representation"))


def _representation(pair: Pair) -> Iterator[Change]:
    old, new = pair.take("image", str)
    if old != new:
        pair.settle("quality", "fields", "depth_range")
        place = pair.moved("image", old, new)
        yield Change("breaks-representation", *place, "the frame comes in another form")
        if old == "jpeg":
            yield Change("widens-policy", *place, "frames get out with nothing lost")
        return
    finer = "frames show more, and may no longer fit their cap"
    yield from _limit(pair, "quality", finer, None, Representation.DEFAULT_QUALITY)
    fields, depths = pair.inner("fields"), pair.inner("depth_range")
    for role in ("data", "encoding", "width", "height"):
        old, new = fields.take(role, str)
        if old != new:
            hint = "the image is in other fields"
            yield Change("breaks-representation", *fields.moved(role, old, new), hint)
    for key in ("near", "far"):
        old, new = depths.take(key, *NUMBER)
        if old != new:
            place = depths.moved(key, old, new)
            yield Change("breaks-representation", *place, "a grey means another distance")
            if None not in (old, new) and (new > old) == (key == "far"):
                yield Change("widens-policy", *place, "more distances can be told apart")
