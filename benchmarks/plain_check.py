"""The peer of the hub check: `json5` and `jsonschema` on each file, and no contract rules."""

import sys
from pathlib import Path

import json5
from jsonschema import Draft202012Validator

from peppy_schema import editor_schema

validators = {
    f"{kind}/v1": Draft202012Validator(editor_schema(kind))
    for kind in ("contract", "mcp_exposure", "repository")
}
passed = 0
for path in Path(sys.argv[1]).rglob("*.json5"):
    value = json5.loads(path.read_text())
    passed += validators[value["peppy_schema"]].is_valid(value)
print(f"{passed} passed")
