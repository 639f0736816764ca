"""Where Peppy keeps a user's files."""

import os
from pathlib import Path


def peppy_home() -> Path:
    return Path(os.environ.get("PEPPY_HOME") or Path.home() / ".peppy")
