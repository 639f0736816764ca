"""Times the check of a generated hub.

Every run is a new process, and counts only if it prints the right result. Rounds are interleaved.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from generated_hub import write_hub
from harness import PEPPY, measure, timed

SIZES = (10, 1000, 10_000)
PLAIN, CHECK = "`json5` and `jsonschema` alone", "The hub check, with `--contracts`"


def prepare(folder, size):
    write_hub(folder / "hub", size)
    write_hub(folder / "broken", size, broken_every=10)
    timed("is now current", PEPPY, "repo", "index", folder / "hub")
    git = [
        "git",
        "-C",
        folder / "hub",
        "-c",
        "user.name=hub",
        "-c",
        "user.email=hub@example.invalid",
    ]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Generate"]):
        subprocess.run([*git, *step], check=True, capture_output=True)


def one_round(folder, size):
    hub, valid = folder / "hub", f"No errors in {size // 2} exposures"
    shutil.rmtree(folder / "home", ignore_errors=True)
    os.environ["PEPPY_HOME"] = str(folder / "home")
    timed("listed in", PEPPY, "repo", "init", "--empty")
    timed("Added", PEPPY, "repo", "add", hub.as_uri())
    check = (PEPPY, "repo", "index", hub, "--check", "--validate-mcp-exposures")
    if size <= 1000:  # It would take minutes.
        plain = Path(__file__).with_name("plain_check.py")
        yield PLAIN, timed(f"{size + 1} passed", sys.executable, plain, hub)
    yield CHECK, timed(valid, *check, "--contracts", hub)
    yield "`peppy mcp check`", timed(valid, PEPPY, "mcp", "check", hub)
    failed = f"{-(-size // 20)} exposure"
    yield (
        "The same, one exposure in ten broken",
        timed(failed, PEPPY, "mcp", "check", folder / "broken", status=1),
    )
    yield "`peppy repo index`", timed("is now current", PEPPY, "repo", "index", hub)
    for state in ("first", "unchanged"):
        label = f"`peppy repo refresh` of a local git source, {state}"
        yield label, timed(f"{size} items", PEPPY, "repo", "refresh")
    yield "The hub check, through the caches", timed(valid, *check)
    identity = f"{next(hub.glob('exposures/0/*')).stem}:v1"
    yield "`peppy mcp catalog` from the caches", timed("tools", PEPPY, "mcp", "catalog", identity)


def main(scratch):
    for size in SIZES:
        prepare(scratch / str(size), size)
    times = measure(lambda size: one_round(scratch / str(size), size), SIZES, "documents")
    ours = {size: median(runs) for size, runs in times[CHECK].items()}
    megabytes = sum(file.stat().st_size for file in scratch.glob("1000/hub/**/*.json5")) / 1e6
    print(f"\n1,000 documents are {megabytes:.1f} MB.")
    print(f"The check is {median(times[PLAIN][1000]) / ours[1000]:.0f} times as fast as its peer.")
    print(f"10,000 documents take {ours[10_000] / ours[1000]:.1f} times as long as 1,000.")
