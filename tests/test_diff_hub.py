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
    success = "Compared 1 exposure, and found no change that widens access or breaks clients.\n"
    assert (done.returncode, done.stdout) == (0, success)


def test_line_endings_that_git_converts_are_no_change(tmp_path):
    commit(".")
    git(".", "clone", "--config", "core.autocrlf=true", ".", clone := tmp_path / "clone")
    assert b"\r\n" in (clone / "rig.json5").read_bytes()
    assert found(root=clone) == []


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


@pytest.mark.parametrize("absolute", [False, True])
def test_a_link_to_a_folder_leads_where_it_did(absolute):
    def point(link, folder):
        Path(link).unlink(missing_ok=True)
        os.symlink(Path(folder).absolute() if absolute else folder, link)

    os.renames("bench.json5", "e1/bench.json5")
    os.renames("rig.json5", "c1/rig.json5")
    exposure(UNCONFIRMED, "e2/bench.json5")
    move_contract("c2/rig.json5")
    point("exposures", "e1")
    point("contracts", "c1")
    commit(".")
    assert found(Folders(["contracts"]), root="exposures") == []
    point("exposures", "e2")
    point("contracts", "c2")
    assert found(Folders(["contracts"]), root="exposures") == [*MOVED, "widens-confirmation"]


def test_an_absolute_link_does_not_show_the_old_side_a_file_of_today():
    os.renames("bench.json5", ".store/bench.txt")
    os.symlink(Path(".store/bench.txt").absolute(), "bench.json5")
    commit(".")
    exposure(UNCONFIRMED, ".store/bench.txt")
    assert found() == ["widens-confirmation"]


def test_links_that_leave_the_checkout():
    os.renames("rig.json5", "../other/rig.json5")
    os.symlink("../other/rig.json5", "rig.json5")
    commit(".")
    [warning] = all_violations(diff_hub(".", "HEAD"))
    assert (warning.rule, warning.path) == ("contract-not-at-ref", "rig.json5")
    os.renames("bench.json5", "../other/bench.json5")
    os.symlink(Path("../other/bench.json5").resolve(), "bench.json5")
    commit(".")
    assert found() == ["widens-new-exposure", *ALL_NEW]


def test_an_ignored_exposure_that_the_index_lists_is_compared():
    commit(".")
    Path(".gitignore").write_text("bench.json5\n")
    commit(".")
    exposure(UNCONFIRMED)
    assert found() == ["widens-confirmation"]


def test_old_contracts_stand_in_only_for_what_git_does_not_know(tmp_path):
    os.renames("rig.json5", ".own/rig.json5")
    commit(".")
    move_contract(".own/rig.json5")
    (empty := tmp_path / "empty").mkdir()
    for old in (empty, ".own"):
        assert found(Folders([".own"]), Folders([old])) == MOVED
    assert found(Folders([FIXTURES]), Folders([empty])) == ["contract-not-at-ref"]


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


@pytest.mark.parametrize("place", ["../other", "ignored", ".clone", "link"])
def test_contracts_that_git_does_not_know(place):
    os.remove("rig.json5")
    Path(".gitignore").write_text("ignored\n")
    os.symlink(hub(Path("../linked"), "rig"), "link")
    commit(".")
    other = hub(Path(place), "rig")
    if place == ".clone":
        commit(other)
    move_contract(other / "rig.json5")
    assert found(Folders([other])) == ["contract-not-at-ref"]
    assert found(Folders([other]), Folders([FIXTURES])) == MOVED


def test_contracts_cloned_into_the_hub():
    os.remove("rig.json5")
    commit(".")
    commit(hub(Path("clone"), "rig"))
    move_contract("clone/rig.json5")
    assert found() == ["contract-not-at-ref"]
    assert found(None, Folders([FIXTURES])) == MOVED


def test_a_pin_to_a_contract_that_is_gone_fails_safe(tmp_path):
    os.remove("rig.json5")
    exposure({"rig.contract.sha256": PIN})
    commit(".")
    assert found(Folders([FIXTURES])) == []
    move_contract(tmp_path / "other/rig.json5")
    other = Folders([tmp_path / "other"])
    assert found(other) == ["pin-mismatch"]
    exposure({"rig.contract.sha256": other.contract("rig:v1-b").document.sha256, **UNCONFIRMED})
    command = ("mcp", "diff", "--against", "HEAD", "--contracts", tmp_path / "other")
    status, [pin, other_change] = reported(*command)
    assert (status, pin["rule"]) == (1, "unknown-change") and "--old-contracts" in pin["hint"]
    assert other_change["rule"] == "widens-confirmation"
    _, said = reported(*command, "--old-contracts", FIXTURES)
    assert [v["rule"] for v in said] == [*MOVED, "widens-confirmation"]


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
