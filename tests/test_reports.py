"""`peppy mcp check`: what it takes, and its four formats."""

import json
import os
import shutil

import pytest
from jsonschema import Draft202012Validator

from peppy_schema import read_document
from peppy_validate import RULES, refresh
from support.documents import EXAMPLES, FIXTURES, INDEX, edited, write
from support.hubs import hub, labelled, listed, reported, swap
from support.processes import peppy

NASTY = "a\x1b[2J\r\n::error::b%0A\x7f\x9b\u202e{0}[c](d)"


def nasty(tmp_path, style):
    write(tmp_path / "é a,b:c%.json5", edited("bench", {"rig.actions.0.member": NASTY}))
    options = ("--contracts", FIXTURES, "--format", style)
    done = peppy("mcp", "check", tmp_path, *options, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.replace("\n", "").isprintable()
    return done.stdout


@pytest.fixture(autouse=True)
def outside_github(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def test_text_keeps_a_violation_on_its_two_lines(tmp_path):
    assert len(nasty(tmp_path, "text").splitlines()) == 4


def test_json_holds_the_exact_text(tmp_path):
    [violation] = json.loads(nasty(tmp_path, "json"))["violations"]
    assert list(violation) == ["rule", "severity", "message", "path", "line", "column"]
    assert NASTY in violation["message"] and violation["path"] == f"{tmp_path}/é a,b:c%.json5"


def test_github_gets_one_command_with_a_path_in_the_workspace(tmp_path):
    [line] = nasty(tmp_path, "github").splitlines()
    _, head, message = line.split("::", 2)
    assert head.startswith("error file=é a%2Cb%3Ac%25.json5,line=")
    assert head.endswith(",col=21,title=unknown-member") and "b%250A" in message


def test_sarif_has_no_placeholder_or_link(tmp_path):
    [run] = json.loads(nasty(tmp_path, "sarif"))["runs"]
    [result], [rule] = run["results"], run["tool"]["driver"]["rules"]
    assert rule == {"id": result["ruleId"], "shortDescription": {"text": RULES["unknown-member"]}}
    assert result["level"] == "error" and "{{0}}[c] (d)" in result["message"]["text"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"] == {"uri": "%C3%A9%20a%2Cb%3Ac%25.json5"}
    assert place["region"]["startColumn"] == 21


def test_a_folder_that_holds_its_contracts_needs_nothing_else(home):
    done = peppy("mcp", "check", EXAMPLES)
    assert (done.returncode, done.stdout) == (0, "No errors in 1 exposure and 2 contracts.\n")
    assert reported("mcp", "check", *sorted(FIXTURES.glob("*.json5"))) == (0, [])
    assert peppy("mcp", "check", EXAMPLES, "--format", "github").stdout == ""
    assert list(home.iterdir()) == []


def test_contracts_come_from_the_option_then_the_paths_then_the_caches(tmp_path):
    listed(labelled(tmp_path / "cached", "cached"))
    refresh()
    write(tmp_path / "own/bench.json5", edited("bench", {"rig.contract.sha256": "0" * 64}))

    def resolved(*options):
        [violation] = reported("mcp", "check", "own", *options, cwd=tmp_path)[1]
        return violation["message"]

    assert "cached/rig.json5" in resolved()
    assert "not found in" in resolved("--contracts", EXAMPLES)
    labelled(tmp_path / "own", "own")
    assert "own/rig.json5" in resolved()
    assert "fixtures/rig.json5" in resolved("--contracts", FIXTURES)


@pytest.mark.parametrize(("new", "rule"), [('"u17"', "invalid-value"), ("u16", "syntax")])
def test_a_broken_contract_is_told_once_and_fails_each_exposure(tmp_path, new, rule):
    swap(hub(tmp_path) / "rig.json5", '"u16"', new)
    write(tmp_path / "second.json5", edited("bench", {"manifest.tag": "v2"}))
    status, [violation] = reported("mcp", "check", ".", tmp_path / "bench.json5", cwd=tmp_path)
    assert (status, violation["rule"], violation["path"]) == (1, rule, "rig.json5")
    text = peppy("mcp", "check", ".", cwd=tmp_path).stdout
    assert text.count("see the violations of rig.json5") == 2 and text.count(f"[{rule}]") == 1
    assert "2 exposures do not validate:" in text and "1 contract does not validate:" in text


@pytest.mark.parametrize(
    "text",
    [
        "// The name of each topic.\n" + json.dumps(edited("rig", {}), sort_keys=True) + "}",
        json.dumps(edited("rig", {"manifest": {"nme": "rig", "tag": "v1-b"}})),
    ],
    ids=["syntax", "identity"],
)
def test_a_broken_contract_is_not_passed_over_for_one_in_a_later_folder(tmp_path, text):
    (tmp_path / "rig.json5").write_text(text)
    folders = ("--contracts", tmp_path, "--contracts", FIXTURES)
    status, [violation] = reported("mcp", "check", FIXTURES / "bench.json5", *folders)
    assert (status, violation["path"]) == (1, str(tmp_path / "rig.json5"))


def test_a_report_survives_a_locale_that_lacks_its_characters(tmp_path):
    write(hub(tmp_path) / "bench.json5", edited("bench", {"rig.actions.0.member": "温度"}))
    done = peppy("mcp", "check", tmp_path, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert "\\u6e29\\u5ea6" in done.stdout


def test_warnings_alone_give_status_0(tmp_path):
    shutil.copy(hub(tmp_path) / "bench.json5", tmp_path / "draft.json5")
    status, [violation] = reported("mcp", "check", tmp_path)
    assert (status, violation["severity"]) == (0, "warning")
    assert "1 file has warnings:" in peppy("mcp", "check", tmp_path).stdout


@pytest.mark.parametrize(
    ("kind", "path", "wrong"),
    [
        ("mcp_exposure", FIXTURES / "bench.json5", ('"v1"', '"1"')),
        ("contract", FIXTURES / "rig.json5", ('"u16"', '"u17"')),
        ("repository", EXAMPLES / INDEX, ('"nodes/', '"../')),
    ],
)
def test_a_printed_schema_works_alone_in_a_stock_validator(tmp_path, kind, path, wrong):
    schema = json.loads(peppy("mcp", "schema", kind).stdout)
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid(read_document(path).value)
    copy = tmp_path / shutil.copy(path, tmp_path)
    swap(copy, *wrong)
    assert not Draft202012Validator(schema).is_valid(read_document(copy).value)
