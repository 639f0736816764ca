"""Node.js and the packages of `tests/node`."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "node"
OLDEST = 22  # The conformance suite crashes on Node 20.


def installed_folder():
    """`tests/node`, with its packages installed."""
    if major_version() < OLDEST or not shutil.which("npm"):
        # A skip in CI would go unnoticed.
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs Node.js {OLDEST} or newer, and npm, on PATH")
    installed = FOLDER / "node_modules/.installed-lock"
    with (FOLDER / "package-lock.json").open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Each xdist worker comes here, and `npm ci` deletes.
        wanted = lock.read()
        if not installed.exists() or installed.read_bytes() != wanted:
            command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=FOLDER, check=True)
            installed.write_bytes(wanted)
    return FOLDER


def major_version():
    if not shutil.which("node"):
        return 0
    return int(subprocess.check_output(["node", "--version"]).lstrip(b"v").split(b".")[0])
