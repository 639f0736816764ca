"""Compares each exposure of a hub with what it was at a git ref."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from peppy_mapping import Change
from peppy_schema import Violation

from ._check import Checked, check_document
from ._check_paths import check_item
from ._diff import Side, compare, placed
from ._discovery import claimed_twice
from ._home import RepositoryError
from ._places import Folder, differ
from ._resolver import Caches, Resolver
from ._revision import Revision


def diff_hub(
    root: str | os.PathLike[str],
    ref: str,
    resolver: Resolver | None = None,
    old_resolver: Resolver | None = None,
) -> list[Checked]:
    """The changes to each exposure under `root`, as `diff_exposures` gives them.

    Contracts are looked up as by `check_paths`. For the old side, each folder and repository of the
    same checkout is read as it was at `ref`. Raises `RepositoryError` if git cannot tell that.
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
        then = old_resolver.including([old_hub]) if old_resolver else now.reading(revision.folder)
        old, new = list(_exposures(old_hub, then)), list(_exposures(hub, now))
        results = list(_compare_all(old, new, revision))
        if old_resolver is None:
            results += _assumed(old, revision)
    if not results:
        message = f"found no exposure to compare, now or at `{ref}`"
        nothing = Violation("nothing-to-check", message, str(root))
        return [Checked(nothing.path, None, (nothing,), kind=None)]
    return results


def _exposures(hub: Folder, resolver: Resolver) -> Iterator[Side]:
    """With each file and folder that may hide one."""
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
            if was and was.checked.ok:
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
        hint = None
        if error.rule in ("pin-mismatch", "contract-unresolved"):
            hint = "name a folder with the contracts of that time with `--old-contracts DIR`"
        reason = revision.labelled(error.message)
        change = Change("unknown-change", ("manifest",), f"{message}: {reason}", hint)
    checked = compare(None, now)
    return replace(checked, violations=(placed(now.document, change), *checked.violations))


def _lost(was: Side, path: str, how: str) -> Checked:
    identity = was.checked.identity
    message = f"exposure `{identity}` {how}, so its endpoint cannot be served"
    return Checked(path, identity, (Violation("breaks-endpoint", message, path),))


def _assumed(old: list[Side], revision: Revision) -> list[Checked]:
    """Warns of each contract that the old side had to take as it is today, with no pin as proof."""
    outside = {}
    for side in old:
        if side.exposure and (catalog := side.checked.catalog):
            for target in side.exposure.targets:
                path = catalog.contracts[target.name].document.path
                if not (target.sha256 or revision.is_copy(path)):
                    outside[target.contract] = path
    results = []
    for identity, path in outside.items():
        message = f"this contract is not in git at `{revision.ref}`, so a change to it is not seen"
        hint = "pin it, or name a folder with the contracts of that time with `--old-contracts DIR`"
        warning = Violation("contract-not-at-ref", message, path, hint=hint, severity="warning")
        results.append(Checked(path, identity, (warning,), kind="contract"))
    return results
