"""`peppy mcp diff OLD NEW`."""

import hashlib
import json
import sys

import pytest

from peppy_mapping import diff_catalogs
from peppy_validate import (
    Folders,
    all_violations,
    check_exposure,
    diff_exposures,
    diff_report,
    effect_of,
)
from support.changes import CASES, CLOSE, GO, GOAL, PICTURE, RECORD, SPEED, STORE, VIEW
from support.documents import CORPUS, FIXTURES, REMOVE, array, bench, edited, needs_shared, write
from support.hubs import reported, swap
from support.launchers import PIN
from support.processes import peppy

BENCH = FIXTURES / "bench.json5"


def side(folder, *layers):
    """A folder with `bench` and `rig`, edited by each layer in turn."""
    for fixture in ("bench", "rig"):
        value = edited(fixture, {})
        for edits in layers:
            own = {at: v for at, v in edits.items() if at.startswith("inter") == (fixture == "rig")}
            value = edited(value, own)
        write(folder / f"{fixture}.json5", value)
    return folder


def saved(folder):
    catalog = check_exposure(folder / "bench.json5", Folders([folder])).catalog
    return write(folder / "catalog.json", catalog.to_json())


def changes(old, new, read=lambda folder: folder / "bench.json5"):
    return all_violations(diff_exposures(read(old), read(new), Folders([new]), Folders([old])))


def rules(found):
    return sorted(violation.rule for violation in found)


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_change_in_both_directions(tmp_path, name):
    case = CASES[name]
    one, other = side(tmp_path / "a", case.base), side(tmp_path / "b", case.base, case.edits)
    moved = ["harmless-contract"] * any(at.startswith("interfaces") for at in case.edits)
    for old, new, expected in ((one, other, case.forward), (other, one, case.backward)):
        found = changes(old, new)
        assert rules(found) == sorted(expected.split() + moved)
        assert all((v.severity == "warning") == (effect_of(v) == "harmless") for v in found)
        if not case.exact:
            assert rules(changes(old, new, saved)) == rules(found)


def test_a_pin_that_goes_comes_or_moves(tmp_path):
    def pinned(name, contract_edits):
        folder = side(tmp_path / name, contract_edits)
        pin = hashlib.sha256((folder / "rig.json5").read_bytes()).hexdigest()
        return side(folder, contract_edits, {"rig.contract.sha256": pin})

    free, held, moved = side(tmp_path / "a"), pinned("b", {}), pinned("c", {f"{GOAL}.label": "u8"})
    assert rules(changes(held, free)) == ["widens-unpinned"]
    assert rules(changes(free, held)) == ["harmless-contract"]
    assert rules(changes(held, moved)) == ["breaks-type", "harmless-contract"]


def test_a_pin_that_moved_hides_nothing_when_the_old_contract_is_gone(tmp_path):
    old = side(tmp_path / "a", {"rig.contract.sha256": "0" * 64}) / "bench.json5"
    new = side(
        tmp_path / "b", {"rig.contract.sha256": PIN, f"{CLOSE}.confirmation_required": False}
    )
    new = new / "bench.json5"
    found = all_violations(diff_exposures(old, new, Folders([FIXTURES])))
    assert rules(found) == ["unknown-change", "widens-confirmation"]
    assert rules(all_violations(diff_exposures(new, old, Folders([FIXTURES])))) == ["pin-mismatch"]

    swap(old, '"move"', '"was_a_member"')
    [mismatch] = all_violations(diff_exposures(old, new, Folders([FIXTURES])))
    assert mismatch.rule == "pin-mismatch" and "--old-contracts" in mismatch.hint


def test_another_contract_rebinds_every_name(tmp_path):
    old, new = side(tmp_path / "a"), side(tmp_path / "b", {"rig.contract.tag": "v2"})
    write(new / "rig.json5", edited("rig", {"manifest.tag": "v2"}))
    for sides in ((old, new), (new, old)):
        assert rules(changes(*sides)) == ["widens-rebound-name"] * 10


def test_a_length_that_a_saved_catalog_hides_is_not_taken_for_harmless(tmp_path):
    old, new = (side(tmp_path / str(n), {f"{STORE}.blob": array("u8", n)}) for n in (4, 5))
    assert rules(changes(old, new, saved)) == ["harmless-contract", "unknown-change"]
    assert changes(old, old, saved) == []


def places(value, at=()):
    yield at, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*at, key))


def test_no_edit_to_a_saved_catalog_passes_unseen():
    """Each value is replaced by one of every type, and each object gains a key."""
    whole = bench({"call_record": RECORD, f"{VIEW}.picture": PICTURE}).to_json()
    whole["resources"][1:], whole["tools"][1:], whole["tasks"][1:] = [], [], []
    prose = ("description", "title", "instructions", "sha256")
    tried = 0
    for at, value in list(places(whole))[1:]:
        others = [None, True, 7, "x", [], [{}], {"x": 1}]
        others += [value | {"newer_key": 1}] if isinstance(value, dict) else []
        for other in (other for other in others if other != value):
            changed = json.loads(json.dumps(whole))
            parent = changed
            for step in at[:-1]:
                parent = parent[step]
            parent[at[-1]] = other
            try:
                found = diff_catalogs(whole, changed), diff_catalogs(changed, whole)
            except ValueError:
                continue
            tried += 1
            assert all(found), (at, other)
            effects = {change.effect for each in found for change in each}
            assert effects != {"harmless"} or (at[-1] in prose and other == "x"), (at, other)
    assert tried > 700


def test_a_newer_key_is_unknown_in_both_directions_and_silent_while_it_stays():
    plain, newer = bench().to_json(), json.loads(json.dumps(bench().to_json()))
    newer["tasks"][0]["restrict"] = {"label": {"max": 1}}
    assert diff_catalogs(newer, newer) == diff_catalogs(bench(), plain) == []
    for sides in ((plain, newer), (newer, plain)):
        [change] = diff_catalogs(*sides)
        assert (change.rule, change.at) == ("unknown-change", ("tasks", 0, "restrict"))


def test_a_catalog_that_another_program_saved_again_is_the_same(tmp_path):
    catalog = check_exposure(BENCH, Folders([FIXTURES])).catalog
    value = json.loads(json.dumps(catalog.to_json()), parse_int=float)
    path = tmp_path / "a.json"
    path.write_text(json.dumps(value, sort_keys=True, indent="\t"), "utf-8-sig", newline="\r\n")
    assert all_violations(diff_exposures(path, BENCH, Folders([FIXTURES]))) == []


def test_the_report(tmp_path):
    edits = {
        f"{SPEED}.restrict.speed.max": 100,
        f"{GO}.description": "Move\x1b[2J.",
        f"{CLOSE}.confirmation_required": False,
        "rig.topics.4": REMOVE,
    }
    text = write(tmp_path / "new.json5", edited("bench", edits)).read_text()

    def at(words):
        before = text.partition(words)[0] + words.partition(": ")[0] + ": "
        return f"at new.json5:{before.count(chr(10)) + 1}:{len(before.rpartition(chr(10))[2]) + 1}"

    done = peppy("mcp", "diff", "bench:v1", "new.json5", "--contracts", FIXTURES, cwd=tmp_path)
    heading = "  - mcp_exposure `bench:v1` (new.json5):"
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines() == [
        "2 changes widen access:",
        heading,
        "    - input `speed` of service `rig.speed` changes `maximum` from 10 to 100",
        "      " + at('"max": 100') + " [widens-input]",
        "    - action `rig.close` no longer needs confirmation",
        "      " + at('"confirmation_required": ') + " [widens-confirmation]",
        "1 change breaks clients:",
        heading,
        "    - resource `rig.tick` is gone",
        "      " + at('"rig": {') + " [breaks-removed-name]",
        "1 change is harmless:",
        heading,
        '    - action `rig.go` changes `description` from "Move the rig." to "Move\\x1b[2J."',
        "      " + at('"description": "Move') + " [harmless-text]",
    ]


def test_a_few_words_in_a_long_text_are_shown(tmp_path):
    old, new = (
        side(tmp_path / word, {"server.instructions": f"{'a ' * 5000}{word} ask{' b' * 5000}"})
        for word in ("always", "never")
    )
    [change] = changes(old, new)
    assert "always ask" in change.message and "never ask" in change.message
    assert len(change.message) < 300


def test_harmless_changes_have_status_0(tmp_path):
    new = write(tmp_path / "new.json5", edited("bench", {"server.title": "Desk"}))
    for other, lines in ((BENCH, 1), (new, 5)):
        done = peppy("mcp", "diff", BENCH, other, "--contracts", FIXTURES)
        assert (done.returncode, len(done.stdout.splitlines())) == (0, lines)
        assert done.stdout.endswith("found no change that widens access or breaks clients.\n")


def test_a_printed_catalog_against_an_exposure_in_each_format(tmp_path):
    old = tmp_path / "released.json"
    old.write_text(peppy("mcp", "catalog", BENCH, "--contracts", FIXTURES).stdout)
    folder = side(tmp_path / "new", {f"{GOAL}.label": "bool"})
    command = ("mcp", "diff", old, folder / "bench.json5", "--contracts", folder)
    status, [_, broken] = reported(*command)
    assert (status, broken["rule"], broken["severity"]) == (1, "breaks-type", "error")
    assert broken["message"] == "input `label` of action `rig.go` changes from string to boolean"
    assert broken["hint"] == "contract `rig:v1-b` changed"
    lines = peppy(*command, "--format", "github").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["::warning", "::error"]
    [run] = json.loads(peppy(*command, "--format", "sarif").stdout)["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["harmless-contract", "breaks-type"]


@pytest.mark.parametrize(
    ("edits", "rule"),
    [
        ({"bundle_format": 2}, "invalid-value"),
        ({"tools": REMOVE}, "invalid-value"),
        ({"tools.0.target": "other"}, "invalid-value"),
        ({"tools.0.name": "rig.go"}, "public-name-claimed-twice"),
        ({"tools.0.deadline_ms": float("nan")}, "not-finite"),
        ({"bundle_format": REMOVE}, "wrong-schema"),
    ],
)
def test_what_is_no_catalog_is_refused(tmp_path, edits, rule):
    path = write(tmp_path / "a.json", edited(bench().to_json(), edits))
    for sides in ((path, BENCH), (BENCH, path)):
        results = diff_exposures(*sides, Folders([FIXTURES]))
        assert rules(all_violations(results)) == [rule]
        assert diff_report(results).startswith("1 file does not validate:")


def test_both_sides_must_validate(tmp_path):
    broken = write(tmp_path / "a.json5", edited("bench", {f"{GO}.member": "mov"}))
    status, found = reported("mcp", "diff", broken, "absent.json5", "--contracts", FIXTURES)
    assert (status, [each["rule"] for each in found]) == (1, ["unknown-member", "unreadable"])


@pytest.mark.parametrize("arguments", [(), ("a",), ("a", "b", "c"), ("a", "b", "--against", "c")])
def test_wrong_usage(arguments):
    assert peppy("mcp", "diff", *arguments).returncode == 2


@needs_shared
def test_peppys_own_catalog_equals_its_exposure():
    folder = CORPUS / "goldens/camera_and_recording"
    sides = folder / "camera_and_recording.bundle.json", folder / "exposure.json5"
    [checked] = diff_exposures(*sides, Folders([folder]))
    assert checked.violations == ()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (("check", BENCH), ("._diff", "._new", "._revision", "._change")),
        (("diff", BENCH, BENCH), ("peppy_stack", "peppy_wire", "peppy_mcp_server")),
        (("new", "rig:v1-b"), ("peppy_stack", "peppy_wire", "peppy_mcp_server")),
    ],
)
def test_a_command_loads_only_what_it_needs(arguments, unwanted):
    command = ("-v", "-m", "peppy_cli", "mcp", *arguments, "--contracts", FIXTURES)
    done = peppy(*command, program=sys.executable)
    loaded = [line.split("'")[1] for line in done.stderr.splitlines() if line[:8] == "import '"]
    assert done.returncode == 0 and "peppy_validate._check" in loaded
    assert [m for m in loaded if m[:5] == "peppy" and any(part in m for part in unwanted)] == []
