"""Measures our speed and prints the tables of `docs/performance.md`. It needs Linux.

    uv run benchmarks/run.py [PART...]

Only checked answers count, rounds are interleaved, and figures are medians.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("targets", "interfaces", "commands", "hub", "launch")

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["PEPPY_HOME"] = f"{scratch}/home"
            import_module(part).main(Path(scratch))
