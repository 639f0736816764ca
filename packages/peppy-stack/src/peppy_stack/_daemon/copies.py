"""Copies of a node's folder: one to build in, and one for each instance to run in."""

import json
import os
import shutil
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .folder import folder


def copy_source(
    source: Path, copy: Path, skipped: Collection[str], checkout: Path | None, stop: threading.Event
) -> None:
    """Links keep their targets. One into the rest of a `checkout`, which will go, is copied."""
    root, homes = source.resolve(), (folder().resolve(), folder().parent.resolve())

    def descend(origin: Path, target: Path, above: tuple[Path, ...]) -> None:
        target.mkdir(parents=True)
        for entry in origin.iterdir():
            real, into = Path(os.path.realpath(entry)), target / entry.name
            if stop.is_set() or entry.name in skipped or real in homes:
                continue
            if entry.is_symlink() and real.is_relative_to(root):
                into.symlink_to(os.path.relpath(copy / real.relative_to(root), target))
            elif entry.is_symlink() and not (checkout and real.is_relative_to(checkout)):
                into.symlink_to(origin / entry.readlink())
            elif real.is_file():
                shutil.copy2(real, into)
            elif real.is_dir() and not any(each.is_relative_to(real) for each in above):
                descend(real, into, (*above, real))

    descend(root, copy, (root,))


def renew(built: Path, work: Path, stop: threading.Event) -> Path | None:
    """Replace the files that came from a node, and lose none that its instance wrote.

    Those that are in the way move to a new folder, which is returned.
    """
    listing = work.with_name("copied.json")
    with suppress(FileNotFoundError, ValueError):
        for name, stamp in reversed(json.loads(listing.read_bytes()).items()):
            with suppress(OSError):  # A folder that is not empty stays.
                if stamp is None:
                    (work / name).rmdir()
                elif stamp == _stamp(work / name):
                    (work / name).unlink()
    aside = work.with_name("replaced") / time.strftime(f"%Y%m%d-%H%M%S-{os.urandom(2).hex()}")
    copied: dict[str, list[int] | None] = {}

    def descend(inner: Path) -> None:
        for entry in (built / inner).iterdir():
            name, target = inner / entry.name, work / inner / entry.name
            if stop.is_set():
                return
            if _is_folder(target) and _is_cache(entry) and _is_cache(target):
                remove(target)
            elif os.path.lexists(target) and not (_is_folder(entry) and _is_folder(target)):
                (aside / inner).mkdir(parents=True, exist_ok=True)
                target.rename(aside / name)
            if _is_folder(entry):
                copied[str(name)] = None
                target.mkdir(exist_ok=True)
                descend(name)
            elif entry.is_symlink() or entry.is_file():
                shutil.copy2(entry, target, follow_symlinks=False)
                copied[str(name)] = _stamp(target)

    try:
        descend(Path())
    finally:
        listing.write_text(json.dumps(copied))
    return aside if aside.exists() else None


def remove(path: Path) -> None:
    """Delete a folder, also one with parts that a build made read-only."""
    for parent, _, _ in os.walk(path):
        with suppress(OSError):
            os.chmod(parent, 0o700)
    shutil.rmtree(path, ignore_errors=True)


def _stamp(path: Path) -> list[int]:
    stat = path.lstat()
    return [stat.st_size, stat.st_mtime_ns]


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _is_cache(path: Path) -> bool:
    """uv's `.venv` and cargo's `target` carry the tag."""
    return path.name == "__pycache__" or os.path.exists(path / "CACHEDIR.TAG")
