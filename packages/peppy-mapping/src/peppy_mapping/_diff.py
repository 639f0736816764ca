"""Each change between two catalogs: whether it widens access, breaks clients or is harmless."""

from collections.abc import Iterator, Mapping
from typing import Any

from peppy_schema import MessageFormat

from ._catalog import Catalog
from ._change import Change, Pair
from ._diff_policies import action_changes, record_changes, service_changes, topic_changes
from ._diff_schemas import SchemaDiff, with_exact_types
from ._portable import unportable
from ._published import KINDS, Named, Published, catalog_flaws, identity_of

AnyCatalog = Catalog | Mapping[str, Any]
"""A derived catalog, or a saved one as its JSON value."""

_POLICIES = {
    "resource": topic_changes,
    "service": service_changes,
    "action": action_changes,
    "call record": record_changes,
}
_ROLES = {
    "schema": "field",
    "input_schema": "input",
    "output_schema": "output",
    "feedback_schema": "feedback",
}


def diff_catalogs(old: AnyCatalog | None, new: AnyCatalog) -> list[Change]:
    """Every change. With no `old`, all is new. Raises `ValueError` for what is not a catalog."""
    exact = isinstance(old, Catalog) and isinstance(new, Catalog)
    now = _read(new, exact)
    if old is None:
        return [_added(named) for named in now.names.values()]
    was = _read(old, exact)
    return [*_endpoint(was, now), *_names(was, now, exact), *_contracts(was, now, exact)]


def _read(catalog: AnyCatalog, exact: bool) -> Published:
    if not isinstance(catalog, Catalog):
        if flaws := catalog_flaws(catalog):
            raise ValueError(flaws[0].message)
        return Published(catalog)
    value = catalog.to_json()
    if exact:
        value = value | {
            section: list(map(_exact, value[section], formats))
            for section, formats in _formats(catalog).items()
        }
    return Published(value)


def _formats(catalog: Catalog) -> dict[str, list[dict[str, MessageFormat]]]:
    """Laid out like the schemas that are derived from them."""
    services = (tool.service for tool in catalog.tools)
    actions = (task.action for task in catalog.tasks)
    return {
        "resources": [{"schema": resource.topic.message} for resource in catalog.resources],
        "tools": [{"input_schema": s.request, "output_schema": s.response} for s in services],
        "tasks": [
            {
                "input_schema": a.goal_request,
                "output_schema": a.result,
                "feedback_schema": a.feedback,
            }
            for a in actions
        ],
    }


def _exact(entry: dict[str, Any], formats: dict[str, MessageFormat]) -> dict[str, Any]:
    return entry | {k: with_exact_types(entry[k], formats[k]) for k in formats if k in entry}


def _endpoint(was: Published, now: Published) -> Iterator[Change]:
    root = Pair(was.value, now.value, (), "the endpoint")
    root.settle("bundle_format", "contracts", "call_record", *KINDS)
    if root.old.get("schema_mapping_version") == root.new.get("schema_mapping_version"):
        root.settle("schema_mapping_version")
    exposure, server = root.inner("exposure"), root.inner("server")
    exposure.settle("name", "tag")
    old, new = (f"/{side['name']}/{side['tag']}/mcp" for side in (exposure.old, exposure.new))
    if old != new:
        yield Change("breaks-endpoint", exposure.at, f"the endpoint moves from {old} to {new}")
    yield from server.reworded("title")
    yield from server.reworded("instructions")
    yield from root.unread()
    if not unportable(was.names):
        for name, reason in unportable(now.names).items():
            message = f"the `tools` profile, which most hosts need, is no longer served: {reason}"
            yield Change("breaks-tools-profile", (*now.names[name].at, "name"), message)


def _contracts(was: Published, now: Published, exact: bool) -> Iterator[Change]:
    """A target that is new, gone or of another contract shows in the names that it has."""
    for target, new in now.contracts.items():
        if old := was.contracts.get(target):
            subject = f"contract `{identity_of(new)}` of target `{target}`"
            pair = Pair(old, new, now.places[target], subject)
            pair.settle("link_id", "name", "tag", "sha256")
            if identity_of(old) == identity_of(new) and old["sha256"] != new["sha256"]:
                words = f"changes from sha256 {old['sha256'][:12]} to {new['sha256'][:12]}"
                hint = "whatever that does to a published schema is listed by itself"
                if not exact:
                    hint += ", but a saved catalog does not tell `f32` from `f64`"
                yield Change("harmless-contract", *pair.says("sha256", words), hint)
            yield from pair.unread()


def _names(was: Published, now: Published, exact: bool) -> Iterator[Change]:
    def stays(named: Named, other: Published) -> bool:
        same = other.names.get(named.name)
        return same is not None and same.binding.kind == named.binding.kind

    gone = {name: named for name, named in was.names.items() if not stays(named, now)}
    renamed = {named.binding: named for named in gone.values()}
    for new in now.names.values():
        if stays(new, was):
            old = was.names[new.name]
            if old.binding != new.binding:
                message = f"{new} now reaches {new.binding}, in place of {old.binding}"
                yield Change("widens-rebound-name", (*new.at, "member"), message)
        elif new.binding in renamed:
            old = gone.pop(renamed.pop(new.binding).name)
            message = f"{old} is gone: it is renamed to `{new.name}`"
            yield Change("breaks-removed-name", (*new.at, "name"), message)
        else:
            yield _added(new)
            continue
        hashes = {
            side.contracts.get(named.binding.target, {}).get("sha256")
            for side, named in ((was, old), (now, new))
        }
        yield from _entry(old, new, contract_changed=len(hashes) > 1, exact=exact)
    for old in gone.values():
        yield Change(
            "breaks-removed-name", now.places.get(old.binding.target, ()), f"{old} is gone"
        )


def _added(named: Named) -> Change:
    message = f"{named} is new, and reaches {named.binding}"
    if named.binding.kind == "service":
        message += f", as `{named.value.get('operation')}`"
    elif named.binding.kind == "action":
        confirmed = named.value.get("confirmation_required") is True
        message += ", after confirmation" if confirmed else ", with no confirmation"
    return Change("widens-new-name", (*named.at, "name"), message)


def _entry(old: Named, new: Named, contract_changed: bool, exact: bool) -> Iterator[Change]:
    if exact and old.value == new.value:
        return
    kind, pair = new.binding.kind, Pair(old.value, new.value, new.at, str(new))
    pair.settle(*(("name", "target", "member") if kind in KINDS.values() else ("tool",)))
    if kind == "resource":
        pair.settle("picture")  # It has a name of its own.
        if all(side.value.get("uri") == f"peppy://resource/{side.name}" for side in (old, new)):
            pair.settle("uri")
    yield from pair.reworded("description")
    if kind in _POLICIES:
        yield from _POLICIES[kind](pair)
    cause = f"contract `{new.binding.contract}` changed" if contract_changed else None
    for key, role in _ROLES.items():
        # An absent schema is that of an empty message.
        empty = {"type": "object", "additionalProperties": False}
        schemas = SchemaDiff(str(new), role, blind=contract_changed and not exact)
        for change in schemas.changes(*pair.take(key, dict, default=empty), (*new.at, key)):
            yield change._replace(hint=change.hint or cause)
    yield from pair.unread()
