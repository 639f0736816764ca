"""Compares two exposures or saved catalogs, and places each change in the newer file."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from peppy_mapping import Catalog, Change, catalog_flaws, diff_catalogs
from peppy_schema import (
    Document,
    Exposure,
    InvalidDocument,
    Pointer,
    Review,
    Violation,
    read_document,
)

from ._check import Checked, check_document, check_reference, is_identity
from ._resolver import Resolver

_SAVED = "catalog"

OLD_CONTRACTS = "name a folder with the contracts of that time with `--old-contracts DIR`"


@dataclass(frozen=True, slots=True)
class Side:
    """One of the two things compared. It has `published` exactly when it has no error."""

    checked: Checked
    document: Document | None = None
    exposure: Exposure | None = None

    @classmethod
    def of(cls, checked: Checked, exposure: Exposure | None) -> "Side":
        return cls(checked, exposure.document if exposure else None, exposure)

    @property
    def published(self) -> Catalog | Mapping[str, Any] | None:
        if self.checked.kind == _SAVED and self.checked.ok and self.document:
            return dict(self.document.value)
        return self.checked.catalog

    @property
    def sources(self) -> list[bytes]:
        """All that it is derived from, whichever line endings git checked out."""
        contracts = self.checked.catalog.contracts.values() if self.checked.catalog else ()
        documents = (self.document, *(contract.document for contract in contracts))
        return [document.content.replace(b"\r\n", b"\n") for document in documents if document]

    @property
    def unseen(self) -> set[str]:
        """The targets that are read with another contract than the one that they pin."""
        if not (self.exposure and (catalog := self.checked.catalog)):
            return set()
        return {
            target.name
            for target in self.exposure.targets
            if target.sha256 not in (None, catalog.contracts[target.name].document.sha256)
        }

    def as_old(self, resolver: Resolver) -> "Side":
        """A pin that moved leaves us without the old contract, but must not hide the rest."""
        errors = {v.rule for v in self.checked.violations if v.severity == "error"}
        if not self.document or errors != {"pin-mismatch"}:
            return self
        loose = Side.of(*check_document(self.document, resolver, pins=False))
        if loose.checked.ok:
            return loose
        violations = tuple(
            replace(v, hint=OLD_CONTRACTS) if v.rule in errors else v
            for v in self.checked.violations
        )
        return replace(self, checked=replace(self.checked, violations=violations))


def diff_exposures(
    old: str | os.PathLike[str],
    new: str | os.PathLike[str],
    resolver: Resolver,
    old_resolver: Resolver | None = None,
) -> list[Checked]:
    """Each change as a violation of `new`, or else the errors that prevent the comparison.

    Each side is an exposure's file or `name:tag`, or a file that `peppy mcp catalog` printed.
    A harmless change is a warning, and any other is an error.
    """
    then = old_resolver or resolver
    sides = _read(os.fspath(old), then).as_old(then), _read(os.fspath(new), resolver)
    return [side.checked for side in sides if not side.checked.ok] or [compare(*sides)]


def compare(old: Side | None, new: Side) -> Checked:
    """Of sides with no error. With no `old`, all is new."""
    assert new.document and new.published
    if old and old.sources == new.sources:  # As most of a hub is.
        return replace(new.checked, violations=(), catalog=None)
    changes = diff_catalogs(old.published if old else None, new.published)
    if catalog := new.checked.catalog:
        targets = list(catalog.contracts)
        changes = [c._replace(at=_in_exposure(c.at, catalog, targets)) for c in changes]
    if old and old.exposure and new.exposure:
        changes += _unpublished(old.exposure, new.exposure)
    for target in sorted(old.unseen) if old else ():
        message = f"target `{target}` pinned a contract that is not here, so no change to it shows"
        at = ("targets", target, "contract", "sha256")
        changes.append(Change("unknown-change", at, message, OLD_CONTRACTS))
    violations = [placed(new.document, change) for change in changes]
    violations.sort(key=lambda violation: (violation.line, violation.column))
    return replace(new.checked, violations=tuple(violations), catalog=None)


def placed(document: Document, change: Change) -> Violation:
    violation = document.violation(*change)
    return replace(violation, severity="warning") if change.effect == "harmless" else violation


def _read(reference: str, resolver: Resolver) -> Side:
    if is_identity(reference):
        return Side.of(*check_reference(reference, resolver))
    try:
        document = read_document(reference)
        match document.value:
            case {"bundle_format": _} if "peppy_schema" not in document.value:
                return _saved(document)
        return Side.of(*check_document(document, resolver))
    except InvalidDocument as error:
        return Side(Checked(reference, None, error.violations, kind=None))


def _saved(document: Document) -> Side:
    review = Review(document)
    review.add(catalog_flaws(document.value))
    review.require_none()
    identity = "{name}:{tag}".format_map(document.value["exposure"])
    return Side(Checked(document.path, identity, kind=_SAVED), document)


def _unpublished(old: Exposure, new: Exposure) -> Iterator[Change]:
    """The changes that no catalog shows."""
    if old.labels != new.labels:
        message = f"the labels change from {list(old.labels)} to {list(new.labels)}"
        yield Change("harmless-text", ("manifest", "labels"), message)
    pins = {target.name: target.sha256 for target in old.targets}
    for target in new.targets:
        at, subject = (*target.at, "contract", "sha256"), f"target `{target.name}`"
        if pins.get(target.name) and not target.sha256:
            message = f"{subject} no longer pins contract `{target.contract}`"
            hint = "what it publishes now follows the contract, with no change to this file"
            yield Change("widens-unpinned", at, message, hint)
        elif target.sha256 and target.name in pins and not pins[target.name]:
            yield Change("harmless-contract", at, f"{subject} now pins `{target.contract}`")


def _in_exposure(at: Pointer, catalog: Catalog, targets: list[str]) -> Pointer:
    """The place in an exposure from which a place in its catalog is derived."""
    match at:
        case ("exposure", *_):
            return ("manifest",)
        case ("contracts", int(index), *rest):
            return ("targets", targets[index], *(("contract", *rest) if rest else ()))
        case ("resources" | "tools" | "tasks" as section, int(index), *rest):
            entry: Pointer = getattr(catalog, str(section))[index].entry.at
            match rest:
                case ["name"]:
                    return (*entry, "resource" if section == "resources" else "tool")
                case ["input_schema", "properties", field, "minimum" | "maximum" as bound]:
                    return (*entry, "restrict", field, str(bound)[:3])
                case [str(key), *_] if key.endswith("schema"):
                    return (*entry, "member")
                case ["policies", *inner]:
                    return (*entry, *inner)
            return (*entry, *rest)
    return at or ("targets",)
