"""The fixture documents, edited copies of them, and the reference material beside the checkout."""

import json
import tempfile
from copy import deepcopy
from pathlib import Path

import pytest

from peppy_schema import load_contract, parse_document, parse_message_format, read_document
from peppy_validate import Folders, check_exposure

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
FIXTURES = ROOT / "tests/fixtures"
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
INDEX = "peppy_repository.json5"

RIG = load_contract(FIXTURES / "rig.json5")
REMOVE = object()

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="../shared, with Peppy's documents and MCP's schemas, is absent"
)


def edited(fixture, edits):
    """A fixture, or a value, changed at each dotted path. `rig.` stands for `targets.rig.`."""
    named = isinstance(fixture, str)
    value = read_document(FIXTURES / f"{fixture}.json5").value if named else deepcopy(fixture)
    for path, new in edits.items():
        path = f"targets.{path}" if path.startswith("rig.") else path
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
        parent = value
        for step in parents:
            parent = parent[step]
        if new is REMOVE:
            del parent[last]
        else:
            parent[last] = deepcopy(new)
    return value


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def check(exposure_edits=None, contract_edits=None):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "rig.json5"), edited("rig", contract_edits or {}))
        exposure = write(Path(folder, "bench.json5"), edited("bench", exposure_edits or {}))
        return check_exposure(exposure, Folders([folder]))


def bench(exposure_edits=None):
    checked = check(exposure_edits)
    assert checked.violations == ()
    return checked.catalog


def example():
    return check_exposure("camera_and_recording:v1", Folders([EXAMPLES])).catalog


def message_format(written):
    return parse_message_format(parse_document(json.dumps(written).encode()))


def array(items, length=None):
    return {"$type": "array", "$items": items} | ({} if length is None else {"$length": length})


def optional(token):
    return {"$type": token, "$optional": True}
