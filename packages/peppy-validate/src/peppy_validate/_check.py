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
    Violation,
    collect,
    parse_exposure,
    read_document,
)

from ._folders import Folders, Unresolved
from ._rules import check_target

_IDENTITY = re.compile(r"\s*([\w-]+)\s*:\s*([\w-]+)\s*")


@dataclass(frozen=True, slots=True)
class Checked:
    """The verdict on one exposure: it has a catalog or violations, never both."""

    path: str
    identity: str | None
    violations: tuple[Violation, ...] = ()
    catalog: Catalog | None = None


def check_exposure(reference: str | os.PathLike[str], folders: Folders) -> Checked:
    """Check the exposure in a file, or the one that `folders` hold under a `name:tag`."""
    return _check(os.fspath(reference), folders)[0]


def check_deployment(
    references: Iterable[str | os.PathLike[str]], folders: Folders
) -> list[Checked]:
    """Check exposures that one process will serve, each alone and then against the others."""
    results = []
    listed: set[str] = set()
    slots: dict[str, tuple[str, str]] = {}
    for reference in references:
        checked, exposure = _check(os.fspath(reference), folders)
        if exposure and (clashes := tuple(_clashes(exposure, listed, slots))):
            checked = replace(checked, violations=checked.violations + clashes, catalog=None)
        results.append(checked)
    return results


def _check(reference: str, folders: Folders) -> tuple[Checked, Exposure | None]:
    path, identity = reference, None
    try:
        document = _read(reference, folders)
        path = document.path
        if document.identity and document.identity[0] == "mcp_exposure/v1":
            identity = document.identity[1]
        exposure = parse_exposure(document)
    except InvalidDocument as error:
        return Checked(path, identity, error.violations), None

    contracts: dict[str, Contract] = {}
    violations = collect(_validate(exposure, folders, contracts))
    catalog = None if violations else derive_catalog(exposure, contracts)
    return Checked(path, identity, violations, catalog), exposure


def _read(reference: str, folders: Folders) -> Document:
    named = _IDENTITY.fullmatch(reference)
    if not named or os.path.exists(reference):
        return read_document(reference)
    try:
        return folders.find("mcp_exposure", f"{named[1]}:{named[2]}")
    except Unresolved as error:
        violation = Violation("exposure-unresolved", str(error), reference, hint=error.hint)
        raise InvalidDocument([violation]) from None


def _validate(
    exposure: Exposure, folders: Folders, contracts: dict[str, Contract]
) -> Iterator[Violation]:
    """Every violation. Each contract that resolves is put in `contracts`, by target."""
    violation = exposure.document.violation
    broken = set()
    for target in exposure.targets:
        if target.contract in broken:
            continue
        at = (*target.at, "contract")
        try:
            contract = contracts[target.name] = folders.contract(target.contract)
        except Unresolved as error:
            yield violation("contract-unresolved", at, str(error), error.hint)
            continue
        except InvalidDocument as error:
            broken.add(target.contract)
            prefix = f"contract `{target.contract}` does not parse: "
            yield from (replace(v, message=prefix + v.message) for v in error.violations)
            continue
        resolved = contract.document
        if target.sha256 not in (None, resolved.sha256):
            message = (
                f"target `{target.name}` pins contract `{contract.identity}` to sha256 "
                f"{target.sha256}, but {resolved.path} hashes to {resolved.sha256}"
            )
            yield violation("pin-mismatch", (*at, "sha256"), message)
            continue
        yield from (violation(*finding) for finding in check_target(target, contract))


def _clashes(
    exposure: Exposure, listed: set[str], slots: dict[str, tuple[str, str]]
) -> Iterator[Violation]:
    """Holds an exposure to those before it, then adds it to `listed` and `slots`."""
    violation = exposure.document.violation
    if exposure.identity in listed:
        message = f"exposure `{exposure.identity}` is listed twice"
        yield violation("exposure-listed-twice", ("manifest",), message)
    listed.add(exposure.identity)
    for target in exposure.targets:
        other, contract = slots.setdefault(target.name, (exposure.identity, target.contract))
        if contract != target.contract:
            message = (
                f"target `{target.name}` names contract `{target.contract}` in "
                f"`{exposure.identity}` but `{contract}` in `{other}`"
            )
            hint = "exposures that share a target name must use the same contract"
            yield violation("target-clash", (*target.at, "contract"), message, hint)
