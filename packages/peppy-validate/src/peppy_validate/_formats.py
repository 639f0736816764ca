"""Violations for programs: JSON, GitHub annotations and SARIF. Document text stays text in each."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from peppy_schema import Violation, printable

from ._check import Checked
from ._report import each_once
from ._rules import RULES

_JSON_KEYS = ("rule", "severity", "message", "path", "line", "column", "hint")
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def all_violations(results: Iterable[Checked]) -> list[Violation]:
    """Each once, although a broken contract fails every exposure that names it."""
    return [violation for _, violations in each_once(results) for violation in violations]


def json_report(results: Iterable[Checked]) -> str:
    violations = [
        {key: value for key in _JSON_KEYS if (value := getattr(violation, key)) is not None}
        for violation in all_violations(results)
    ]
    return json.dumps({"violations": violations}, indent=2)


def github_report(results: Iterable[Checked]) -> str:
    """Workflow commands, which GitHub Actions shows on the lines of a pull request."""
    lines = []
    for v in all_violations(results):
        v = replace(v, path=_from_workspace(v.path))
        file = printable(v.path).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
        place = f"file={file},line={v.line},col={v.column},title={v.rule}"
        # The log of a job shows only the message, so that repeats the place.
        lines.append(f"::{v.severity} {place}::{str(v).replace('%', '%25')}")
    return "\n".join(lines)


def sarif_report(results: Iterable[Checked]) -> str:
    """SARIF 2.1.0, for code scanning and editors."""
    violations = all_violations(results)
    rules = [
        {"id": rule, "shortDescription": {"text": RULES[rule]}}
        for rule in sorted({violation.rule for violation in violations})
    ]
    run = {
        "tool": {"driver": {"name": "peppy", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(violation) for violation in violations],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_result(v: Violation) -> dict[str, object]:
    text = printable(f"{v.message}; {v.hint}" if v.hint else v.message)
    # In a SARIF message `{0}` is a placeholder, and `[a](b)` a link.
    text = text.replace("{", "{{").replace("}", "}}").replace("](", "] (")
    path = _from_workspace(v.path)
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
    region = {"startLine": v.line, "startColumn": v.column}
    return {
        "ruleId": v.rule,
        "level": v.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


def _from_workspace(path: str) -> str:
    """Code hosts match a file by its path from the root of the checkout."""
    if not os.path.lexists(path):
        return path
    root = os.path.abspath(os.environ.get("GITHUB_WORKSPACE") or ".")
    return os.path.abspath(path).removeprefix(os.path.join(root, ""))
