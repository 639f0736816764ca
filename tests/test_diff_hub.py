"""`peppy mcp diff --against GIT_REF`."""

import os
import shutil
from pathlib import Path

import pytest

from peppy_validate import Folders, all_violations, diff_hub, refresh, write_index
from support.changes import CLOSE, GO, GOAL
from support.documents import FIXTURES, edited, write
from support.hubs import commit, git, hub, listed, reported, swap
from support.launchers import PIN
from support.processes import peppy

pytestmark = pytest.mark.usefixtures("in_a_hub")

UNCONFIRMED = {f"{CLOSE}.confirmation_required": False}
MOVED = ["harmless-contract", "breaks-type"]
ALL_NEW = ["widens-new-name"] * 10


def found(*arguments, root=".", ref="HEAD"):
    return [violation.rule for violation in all_violations(diff_hub(root, ref, *arguments))]


def exposure(edits, path="bench.json5"):
    write(Path(path), edited("bench", edits))


def move_contract(path="rig.json5"):
    write(Path(path), edited("rig", {f"{GOAL}.label": "bool"}))


def test_no_change():
    commit(".")
    done = peppy("mcp", "diff", "--against", "main")
    assert done.stdout == "No change to 1 exposure widens access or breaks clients.\n"
    assert done.returncode == 0


def test_the_old_side_has_the_contracts_of_its_time():
    first = commit(".")
    move_contract()
    assert found() == found(Folders(["."])) == MOVED
    commit(".")
    git(".", "tag", "-a", "-m", "First", "first", first)
    assert found() == []
    assert found(ref="HEAD~1") == found(ref="first") == found(ref=first[:8]) == MOVED


def test_a_pin_that_moves_with_its_contract():
    exposure({"rig.contract.sha256": PIN})
    commit(".")
    swap(Path("rig.json5"), "A contract", "The contract")
    assert found() == ["pin-mismatch", "breaks-endpoint"]
    pin = Folders(["."]).contract("rig:v1-b").document.sha256
    exposure({"rig.contract.sha256": pin})
    assert found() == ["harmless-contract"]


def test_an_exposure_comes_and_goes():
    first = commit(".")
    exposure({"manifest.tag": "v2"}, "new/b.json5")
    assert found() == ["widens-new-exposure", *ALL_NEW]
    assert found(Folders(["."]), root="new") == found()
    commit(".")
    shutil.rmtree("new")
    [gone] = all_violations(diff_hub(".", "HEAD"))
    assert (gone.rule, gone.path) == ("breaks-endpoint", "new/b.json5")
    assert found(ref=first) == []


def test_a_moved_file_is_the_same_exposure():
    commit(".")
    os.renames("bench.json5", "a b/é.json5")
    assert found() == []
    commit(".")
    exposure(UNCONFIRMED, "a b/é.json5")
    assert found() == found(ref="HEAD~") == ["widens-confirmation"]


def test_a_new_identity_in_the_same_file_is_compared():
    commit(".")
    exposure({"manifest.tag": "v2", **UNCONFIRMED})
    assert found() == ["breaks-endpoint", "widens-confirmation"]


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ('"move"', '"mov"', "unknown-member"),
        ("targets: {", "targets: {{", "syntax"),
        ("mcp_exposure/v1", "mcp_exposure/v2", "unknown-schema"),
    ],
)
def test_an_exposure_breaks_and_is_mended(old, new, rule):
    commit(".")
    swap(Path("bench.json5"), old, new)
    assert found() == [rule, "breaks-endpoint"]
    commit(".")
    assert found() == [rule]
    swap(Path("bench.json5"), new, old)
    assert found() == ["unknown-change" if old == '"move"' else "widens-new-exposure", *ALL_NEW]


def test_a_second_file_with_the_identity_cannot_hide_a_change():
    commit(".")
    exposure(UNCONFIRMED, "z.json5")
    assert set(found()) == {"identity-claimed-twice", "breaks-endpoint"}


def test_links_and_ignore_files_count_as_they_did():
    os.renames("rig.json5", ".store/rig.txt")
    os.symlink(".store/rig.txt", "rig.json5")
    exposure({"manifest.tag": "v2"}, "drafts/b.json5")
    commit(".")
    Path(".gitignore").write_text("drafts\n")
    assert found() == ["breaks-endpoint"]
    commit(".")
    move_contract(".store/rig.txt")
    assert found() == MOVED


def test_contracts_in_another_folder_of_the_checkout():
    os.renames("bench.json5", "exposures/bench.json5")
    os.renames("rig.json5", "contracts/rig.json5")
    write_index("contracts")
    listed("contracts")
    refresh()
    commit(".")
    move_contract("contracts/rig.json5")
    assert found(Folders(["contracts"]), root="exposures") == MOVED
    assert found(root="exposures") == MOVED  # The cache is as old as the commit,
    refresh()
    assert found(root="exposures") == MOVED  # or as new as the change.
    status, said = reported("mcp", "diff", "--against", "HEAD", cwd="exposures")
    assert (status, [(v["rule"], v["path"]) for v in said]) == (
        1,
        [(rule, "bench.json5") for rule in MOVED],
    )


def test_contracts_in_a_submodule(tmp_path):
    commit(other := hub(tmp_path / "other", "rig"))
    os.remove("rig.json5")
    commit(".")
    git(".", "submodule", "add", other, "contracts")
    commit(".")
    move_contract("contracts/rig.json5")
    commit("contracts")
    assert found() == found(Folders(["contracts"])) == MOVED


@pytest.mark.parametrize("place", ["../other", "ignored", ".clone"])
def test_contracts_that_git_does_not_know(place):
    os.remove("rig.json5")
    Path(".gitignore").write_text("ignored\n")
    commit(".")
    other = hub(Path(place), "rig")
    if place == ".clone":
        commit(other)
    move_contract(other / "rig.json5")
    assert found(Folders([other])) == ["contract-not-at-ref"]
    assert found(Folders([other]), Folders([FIXTURES])) == MOVED


def test_a_pin_to_a_contract_that_is_gone_fails_safe(tmp_path):
    os.remove("rig.json5")
    exposure({"rig.contract.sha256": PIN})
    commit(".")
    assert found(Folders([FIXTURES])) == []
    move_contract(tmp_path / "other/rig.json5")
    other = Folders([tmp_path / "other"])
    exposure({"rig.contract.sha256": other.contract("rig:v1-b").document.sha256})
    command = ("mcp", "diff", "--against", "HEAD", "--contracts", tmp_path / "other")
    status, [first, *rest] = reported(*command)
    assert (status, first["rule"], len(rest)) == (1, "unknown-change", 10)
    assert "--old-contracts" in first["hint"]
    assert [v["rule"] for v in reported(*command, "--old-contracts", FIXTURES)[1]] == MOVED


def test_the_checkout_is_only_read(tmp_path):
    commit(".")
    exposure({f"{GO}.deadline_ms": 1})
    git(".", "add", "--all")
    exposure(UNCONFIRMED)

    def state():
        return {
            p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in Path().rglob("*")
        }

    before, scratch = state(), tmp_path / "scratch"
    scratch.mkdir()
    # As in a git hook.
    variables = {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index", "TMPDIR": str(scratch)}
    status, [change] = reported("mcp", "diff", "--against", "HEAD", env=os.environ | variables)
    assert (status, change["rule"]) == (1, "widens-confirmation")
    assert state() == before and not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--against", "mian"), "`mian` names no commit"),
        (("--against=--all",), "`--all` names no commit"),
        (("--against", ""), "names no commit"),
        (("--against", "HEAD", "absent"), "absent does not exist"),
        (("--against", "HEAD", ".."), "not a git repository"),
        (("--against", "HEAD", "rig.json5"), "found no exposure to compare"),
    ],
)
def test_bad_input_names_its_cause(arguments, words):
    commit(".")
    done = peppy("mcp", "diff", *arguments)
    assert done.returncode == 1 and words in done.stdout + done.stderr
