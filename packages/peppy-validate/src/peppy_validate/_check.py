"""From a reference to an exposure to its catalog, or to every reason why it has none."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from peppy_mapping import Catalog, derive_catalog
from peppy_schema import (
    Contract,
    Document,
    Exposure,
    Finding,
    InvalidDocument,
    Review,
    Violation,
    draft_exposure,
    read_document,
)

from ._members import check_members
from ._pins import holds_to_pin
from ._places import Unresolved
from ._resolver import Resolver

_IDENTITY = re.compile(r"\s*[\w-]+\s*:\s*[\w-]+\s*")


@dataclass(frozen=True, slots=True)
class Checked:
    """The verdict on one file. An exposure has a catalog exactly when it has no error."""

    path: str
    identity: str | None
    violations: tuple[Violation, ...] = ()
    catalog: Catalog | None = None
    kind: str | None = "mcp_exposure"
    """`peppy_schema` without its version, if that is known."""

    @property
    def ok(self) -> bool:
        return all(violation.severity != "error" for violation in self.violations)


def check_exposure(reference: str | os.PathLike[str], resolver: Resolver) -> Checked:
    """Check the exposure in a file, or the one that `resolver` finds under a `name:tag`."""
    return _check(os.fspath(reference), resolver)[0]


def check_deployment(
    references: Iterable[str | os.PathLike[str]], resolver: Resolver
) -> list[Checked]:
    """Check exposures that one process will serve, each alone and then against the others."""
    results = []
    listed: set[str] = set()
    slots: dict[str, tuple[str, str]] = {}
    for reference in references:
        checked, exposure = _check(os.fspath(reference), resolver)
        if exposure and (clashes := tuple(_clashes(exposure, listed, slots))):
            checked = replace(checked, violations=checked.violations + clashes, catalog=None)
        results.append(checked)
    return results


def is_identity(reference: str) -> bool:
    return bool(_IDENTITY.fullmatch(reference)) and not os.path.exists(reference)


def check_document(document: Document, resolver: Resolver) -> tuple[Checked, Exposure]:
    """The verdict, and the exposure's draft. Raises `InvalidDocument` for another kind."""
    exposure, review = draft_exposure(document)
    contracts, elsewhere = _validate(exposure, review, resolver)
    violations = (*review.violations, *elsewhere)
    catalog = None if violations else derive_catalog(exposure, contracts)
    identity = exposure.identity if exposure.name and exposure.tag else None
    return Checked(document.path, identity, violations, catalog), exposure


def _check(reference: str, resolver: Resolver) -> tuple[Checked, Exposure | None]:
    try:
        if not is_identity(reference):
            return check_document(read_document(reference), resolver)
        return check_document(resolver.find("mcp_exposure", "".join(reference.split())), resolver)
    except Unresolved as error:
        violation = Violation("exposure-unresolved", str(error), reference, hint=error.hint)
        return Checked(reference, None, (violation,)), None
    except InvalidDocument as error:
        return Checked(error.violations[0].path, None, error.violations), None


def _validate(
    exposure: Exposure, review: Review, resolver: Resolver
) -> tuple[dict[str, Contract], list[Violation]]:
    """Adds to `review`. Gives each target's contract, and the violations of those contracts."""
    contracts = {}
    broken = {}
    for target in exposure.targets:
        if not target.contract:
            continue
        try:
            draft = resolver.draft(target.contract)
        except Unresolved as error:
            at = (*target.at, "contract")
            review.add([Finding("contract-unresolved", at, str(error), error.hint)])
        except InvalidDocument as error:
            broken[target.contract] = error.violations
        else:
            contracts[target.name] = draft.contract
            broken[target.contract] = draft.violations
            if holds_to_pin(review, target, draft.contract.document):
                check_members(review, target, draft)
    return contracts, [violation for violations in broken.values() for violation in violations]


def _clashes(
    exposure: Exposure, listed: set[str], slots: dict[str, tuple[str, str]]
) -> Iterator[Violation]:
    """Holds an exposure to those before it, then adds it to `listed` and `slots`."""
    violation = exposure.document.violation
    if exposure.name and exposure.tag and exposure.identity in listed:
        message = f"exposure `{exposure.identity}` is listed twice"
        yield violation("exposure-listed-twice", ("manifest",), message)
    listed.add(exposure.identity)
    for target in exposure.targets:
        if not target.contract:
            continue
        other, contract = slots.setdefault(target.name, (exposure.identity, target.contract))
        if contract != target.contract:
            message = (
                f"target `{target.name}` names contract `{target.contract}` in "
                f"`{exposure.identity}` but `{contract}` in `{other}`"
            )
            hint = "exposures that share a target name must use the same contract"
            yield violation("target-clash", (*target.at, "contract"), message, hint)
