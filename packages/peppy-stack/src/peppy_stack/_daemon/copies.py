"""Copies of a node's folder: one to build in, and one for each instance to run in."""

import json
import os
import shutil
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from peppy_schema import peppy_home

from .._errors import StackError


def copy_source(source: Path, copy: Path, skipped: Collection[str], stop: threading.Event) -> None:
    """A link that leaves the folder would break in a copy, so what it leads to is copied."""
    root, home = source.resolve(), peppy_home().resolve()

    def descend(origin: Path, target: Path, above: tuple[Path, ...]) -> None:
        target.mkdir(parents=True)
        for entry in origin.iterdir():
            real, into = entry.resolve(), target / entry.name
            if stop.is_set() or entry.name in skipped or real == home:
                continue
            if entry.is_symlink() and real.is_relative_to(root):
                into.symlink_to(os.path.relpath(copy / real.relative_to(root), target))
            elif entry.is_symlink() and real.is_file() and target.name == "bin":
                into.symlink_to(real)  # An interpreter finds its library by where it really is.
            elif real.is_file():
                shutil.copy2(real, into)
            elif real.is_dir() and not any(each.is_relative_to(real) for each in above):
                descend(real, into, (*above, real))

    descend(root, copy, (root,))


def renew(built: Path, copy: Path) -> None:
    """Replace the files that came from a node, and keep those that its instance wrote."""
    listing = copy.with_name("copied.json")
    with suppress(FileNotFoundError, ValueError):
        for name in reversed(json.loads(listing.read_bytes())):
            with suppress(OSError):  # A folder with the instance's own files in it stays.
                path = copy / name
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    copy.mkdir(parents=True, exist_ok=True)
    names = [
        os.path.relpath(os.path.join(parent, name), built)
        for parent, folders, files in os.walk(built)
        for name in (*folders, *files)
    ]
    listing.write_text(json.dumps(names))
    try:
        shutil.copytree(built, copy, symlinks=True, dirs_exist_ok=True)
    except shutil.Error as error:
        raise StackError(f"cannot copy its node: {error.args[0][0][2]}") from None
