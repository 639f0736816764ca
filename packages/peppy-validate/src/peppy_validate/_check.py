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
    InvalidDocument,
    Review,
    Violation,
    draft_exposure,
    read_document,
)

from ._contracts import ContractReferences
from ._members import check_members
from ._places import Unresolved
from ._portable_names import unportable_names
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
    return check_reference(os.fspath(reference), resolver)[0]


def check_deployment(
    references: Iterable[str | os.PathLike[str]], resolver: Resolver
) -> list[Checked]:
    """Check exposures that one process will serve, each alone and then against the others."""
    return together(check_reference(os.fspath(reference), resolver) for reference in references)


def together(drafts: Iterable[tuple[Checked, Exposure | None]]) -> list[Checked]:
    """The verdicts, with each way in which an exposure clashes with those before it."""
    results = []
    earlier = _Earlier()
    for checked, exposure in drafts:
        if exposure and (clashes := tuple(earlier.clashes(exposure))):
            checked = replace(checked, violations=checked.violations + clashes, catalog=None)
        results.append(checked)
    return results


def unparsed(error: InvalidDocument, kind: str) -> Checked:
    return Checked(error.violations[0].path, None, error.violations, kind=kind)


def is_identity(reference: str) -> bool:
    return bool(_IDENTITY.fullmatch(reference)) and not os.path.exists(reference)


def check_document(
    document: Document, resolver: Resolver, pins: bool = True
) -> tuple[Checked, Exposure]:
    """The verdict, and the exposure's draft. Raises `InvalidDocument` for another kind."""
    exposure, review = draft_exposure(document)
    contracts, elsewhere = _validate(exposure, review, resolver, pins)
    review.add(unportable_names(exposure))
    identity = exposure.identity if exposure.name and exposure.tag else None
    checked = Checked(document.path, identity, (*review.violations, *elsewhere))
    if checked.ok:
        checked = replace(checked, catalog=derive_catalog(exposure, contracts))
    return checked, exposure


def check_reference(reference: str, resolver: Resolver) -> tuple[Checked, Exposure | None]:
    try:
        if not is_identity(reference):
            return check_document(read_document(reference), resolver)
        return check_document(resolver.find("mcp_exposure", "".join(reference.split())), resolver)
    except Unresolved as error:
        violation = Violation("exposure-unresolved", str(error), reference, hint=error.hint)
        return Checked(reference, None, (violation,)), None
    except InvalidDocument as error:
        return unparsed(error, "mcp_exposure"), None


def _validate(
    exposure: Exposure, review: Review, resolver: Resolver, pins: bool
) -> tuple[dict[str, Contract], list[Violation]]:
    """Adds to `review`. Gives each target's contract, and the violations of those contracts."""
    contracts = {}
    references = ContractReferences(review, resolver)
    for target in exposure.targets:
        if not target.contract:
            continue
        subject, at = f"target `{target.name}`", (*target.at, "contract")
        pin = target.sha256 if pins else None
        if draft := references.resolve(subject, at, target.contract, pin):
            contracts[target.name] = draft.contract
            check_members(review, target, draft)
    return contracts, references.violations


class _Earlier:
    """What the exposures of a deployment have claimed so far, and which of them did."""

    def __init__(self) -> None:
        self._listed: set[str] = set()
        self._slots: dict[str, tuple[str, str]] = {}
        self._pins: dict[str, tuple[str, str]] = {}

    def clashes(self, exposure: Exposure) -> Iterator[Violation]:
        violation, identity = exposure.document.violation, exposure.identity
        if exposure.name and exposure.tag and identity in self._listed:
            message = f"exposure `{identity}` is listed twice"
            yield violation("exposure-listed-twice", ("manifest",), message)
        self._listed.add(identity)
        for target in exposure.targets:
            if not target.contract:
                continue
            at = (*target.at, "contract")
            other, contract = self._slots.setdefault(target.name, (identity, target.contract))
            if contract != target.contract:
                message = (
                    f"target `{target.name}` names contract `{target.contract}` in "
                    f"`{identity}` but `{contract}` in `{other}`"
                )
                hint = "exposures that share a target name must use the same contract"
                yield violation("target-clash", at, message, hint)
            if target.sha256:
                other, pin = self._pins.setdefault(target.contract, (identity, target.sha256))
                if pin != target.sha256 and other != identity:
                    message = (
                        f"contract `{target.contract}` is pinned to {target.sha256} by "
                        f"`{identity}` but to {pin} by `{other}`"
                    )
                    hint = "one deployment carries one content for each contract"
                    yield violation("pin-clash", (*at, "sha256"), message, hint)
