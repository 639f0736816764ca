"""Compares each exposure of a hub with what it was at a git ref."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from peppy_mapping import Change
from peppy_schema import InvalidDocument, Violation

from ._check import Checked, check_document
from ._check_paths import check_item
from ._diff import OLD_CONTRACTS, Side, compare, placed
from ._discovery import Item, claimed_twice, identify
from ._home import RepositoryError
from ._index import read_index
from ._places import Folder, Unresolved, differ
from ._resolver import Caches, Folders, Resolver
from ._revision import Revision


def diff_hub(
    root: str | os.PathLike[str],
    ref: str,
    resolver: Resolver | None = None,
    old_contracts: Folders | None = None,
) -> list[Checked]:
    """The changes to each exposure under `root`, as `diff_exposures` gives them.

    Contracts are looked up as by `check_paths`. For the old side, each folder and repository of the
    same checkout is read as it was at `ref`, and `old_contracts` comes before any other. Raises
    `RepositoryError` if git cannot tell what was at `ref`.
    """
    root, resolver = Path(root), resolver or Caches()
    if not root.exists():
        raise RepositoryError(f"{root} does not exist")
    with tempfile.TemporaryDirectory() as copy:
        revision = Revision(root if root.is_dir() else root.parent, ref, Path(copy))
        hub, old_hub = resolver.folder(root), revision.folder(root) or Folder(root, [])

        def live(path: Path) -> Folder | None:
            """A cache may be older than the change under review."""
            if path.resolve() == root.resolve():
                return hub
            return Folder(path) if revision.holds(path) else None

        now = resolver.including([hub]).reading(live)
        # CI often clones the contracts into the checkout, where the old side has nothing.
        places = dict.fromkeys(Path(i.path).parent for i in hub.items if i.kind == "contract")
        clones = [Folder(place) for place in places if not revision.holds(place)]
        then = now.including(clones).reading(revision.folder, old_contracts)
        # Git does not know what a link that leaves the checkout led to.
        old = [
            s.as_old(then) for s in _exposures(old_hub, then) if revision.is_copy(s.checked.path)
        ]
        results = list(_compare_all(old, list(_exposures(hub, now)), revision))
        results += _assumed(old, revision, old_contracts)
    if not results:
        message = f"found no exposure to compare, now or at `{ref}`"
        nothing = Violation("nothing-to-check", message, str(root))
        return [Checked(nothing.path, None, (nothing,), kind=None)]
    return results


def _exposures(hub: Folder, resolver: Resolver) -> Iterator[Side]:
    """With each file and folder that may hide one."""
    hub = Folder(hub.path, [*hub.items, *_only_listed(hub)])
    for item in hub.items:
        if item.kind == "mcp_exposure" and item.document:
            checked, exposure = check_document(item.document, resolver)
            claims = hub.claims.get((item.kind, item.identity or ""), [])
            # Which of two is served cannot be told.
            if rival := next((other for other in claims if differ(item, other)), None):
                violations = (*checked.violations, claimed_twice(item, rival))
                checked = replace(checked, violations=violations, catalog=None)
            yield Side.of(checked, exposure)
        elif item.kind in ("mcp_exposure", None) and not (bad := check_item(item, resolver)).ok:
            yield Side(bad)


def _only_listed(hub: Folder) -> list[Item]:
    """A refresh serves what the index lists, even from a hidden or ignored file."""
    try:
        listed = read_index(hub.path).paths
    except InvalidDocument:
        return []
    paths = {hub.path / path for (kind, _), path in listed.items() if kind == "mcp_exposure"}
    paths -= {Path(item.path) for item in hub.items}
    return [identify(path) for path in sorted(paths) if os.path.isfile(path)]


def _compare_all(old: list[Side], new: list[Side], revision: Revision) -> Iterator[Checked]:
    """An exposure is known by its identity, wherever its file is, and else by its file."""
    by_identity = {side.checked.identity: side for side in old if side.checked.identity}
    kept = {side.checked.identity for side in new}
    gone = {
        os.path.realpath(revision.today(side.checked.path)): side
        for identity, side in by_identity.items()
        if identity not in kept
    }
    for now in new:
        was = by_identity.get(now.checked.identity or "")
        was = was or gone.pop(os.path.realpath(now.checked.path), None)
        if not now.checked.ok:
            yield now.checked
            if was and was.checked.ok and not was.unseen:
                yield _lost(was, now.checked.path, "no longer validates")
        elif was and was.checked.ok:
            yield compare(was, now)
        else:
            yield _new(was, now, revision)
            if was and was.checked.identity != now.checked.identity:
                yield _lost(was, now.checked.path, "is gone")
    for was in gone.values():
        yield _lost(was, revision.today(was.checked.path), "is gone")


def _new(was: Side | None, now: Side, revision: Revision) -> Checked:
    assert now.document
    subject = f"exposure `{now.checked.identity}`"
    change = Change("widens-new-exposure", ("manifest",), f"{subject} is new")
    if was:  # It may have been served all the same, with contracts that we do not have.
        error = next(v for v in was.checked.violations if v.severity == "error")
        message = f"{subject} counts as new, since at `{revision.ref}` it does not validate"
        hint = OLD_CONTRACTS if error.rule in ("pin-mismatch", "contract-unresolved") else None
        reason = revision.labelled(error.message)
        change = Change("unknown-change", ("manifest",), f"{message}: {reason}", hint)
    checked = compare(None, now)
    return replace(checked, violations=(placed(now.document, change), *checked.violations))


def _lost(was: Side, path: str, how: str) -> Checked:
    identity = was.checked.identity
    message = f"exposure `{identity}` {how}, so its endpoint cannot be served"
    return Checked(path, identity, (Violation("breaks-endpoint", message, path),))


def _assumed(old: list[Side], revision: Revision, given: Folders | None) -> Iterator[Checked]:
    """Warns of each contract that the old side had to take as it is today, with no pin as proof."""
    unpinned = {
        target.contract: side.checked.catalog.contracts[target.name].document
        for side in old
        if side.exposure and side.checked.catalog
        for target in side.exposure.targets
        if not target.sha256
    }
    for identity, document in unpinned.items():
        with suppress(Unresolved, InvalidDocument):
            if given and given.find("contract", identity) is document:
                continue
        if not revision.is_copy(document.path):
            path = revision.today(document.path)
            message = f"this contract is not in git at `{revision.ref}`, so no change to it shows"
            hint = f"pin it, or {OLD_CONTRACTS}"
            warning = Violation("contract-not-at-ref", message, path, hint=hint, severity="warning")
            yield Checked(path, identity, (warning,), kind="contract")
