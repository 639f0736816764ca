"""Tells one version of the installed code from another, also where the version numbers agree."""

import hashlib
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

PEPPY = (sys.executable, "-P", "-m", "peppy_cli")
"""The `peppy` command of this installation, whatever PATH and the current folder hold."""

_PACKAGES = ("cli", "mapping", "mcp_server", "schema", "stack", "validate", "wire")


def fingerprint() -> str:
    """Of the files as they are now, which a running process may have outlived."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        spec = find_spec(f"peppy_{package}")
        if spec and spec.origin:
            root = Path(spec.origin).parent
            for file in sorted([*root.glob("*.py"), *root.glob("*/*.py"), *root.glob("*/*.json")]):
                with suppress(OSError):
                    digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
