"""`peppy repo index`: which files count, and how an index can be wrong."""

import hashlib
import json
import os
import shutil

import json5
import pytest

from peppy_validate import Caches, Folders, all_violations, check_repository, refresh, write_index
from support.documents import EXAMPLES, FIXTURES, INDEX, REMOVE, edited, write
from support.hubs import document, git, hub, listed, reported, swap
from support.launchers import launcher, serve
from support.processes import peppy

CHECK = ("repo", "index", "--check", "--validate-mcp-exposures")


def index_of(folder):
    return json5.loads((folder / INDEX).read_text())


def found(folder, resolver=None):
    return [(v.rule, v.severity) for v in all_violations(check_repository(folder, resolver))]


def test_all_five_kinds_are_indexed_in_order_whatever_else_they_hold(tmp_path):
    for kind in ("mcp_exposure", "pairing", "contract", "node"):
        write(tmp_path / f"é {kind}/b.json5", document(kind, "same-name", unknown=float("nan")))
    write(tmp_path / "a.json5", document("node", "9", "v10"))
    write(tmp_path / "z.json5", document("node", "9", "V2"))
    write(tmp_path / "deep/er/go.json5", launcher(serve("same-name:v1")))
    assert peppy("repo", "index", cwd=tmp_path).returncode == 0

    def one(kind):
        return {"same-name": {"v1": {"path": f"é {kind}/b.json5"}}}

    assert json.dumps(index_of(tmp_path)) == json.dumps(
        {
            "peppy_schema": "repository/v1",
            "nodes": {"9": {"V2": {"path": "z.json5"}, "v10": {"path": "a.json5"}}} | one("node"),
            "launchers": {"go": {"path": "deep/er/go.json5"}},
            "contracts": one("contract"),
            "pairings": one("pairing"),
            "mcp_exposures": one("mcp_exposure"),
        }
    )
    assert reported("repo", "index", tmp_path, "--check") == (0, [])


def test_which_files_count(tmp_path):
    root = tmp_path / "target"  # The rules are for what is inside it.
    skipped = [
        ".a",
        ".b/c",
        "target/d",
        "e/node_modules/f",
        "__pycache__/g",
        "h",
        "sub/j",
        "../k/l",
    ]
    for path in [*skipped, "sub/kept", "i", "m", "n"]:
        write(root / f"{path}.json5", document("node", path.rpartition("/")[2].strip(".")))
    write(root / "o.json", document("node", "o"))
    for name, text in {"empty": "", "broken": "{ a", "other": "{ peppy_schema: 'x' }"}.items():
        (root / f"{name}.json5").write_text(text)
    os.symlink("../k", root / "linked")
    os.symlink("absent", root / "dangling.json5")
    os.mkfifo(root / "pipe.json5")
    (root / ".ignore").write_text("h.json5\n")
    (root / ".gitignore").write_bytes(b"\xef\xbb\xbfi.json5\r\n")
    (root / "sub/.ignore").write_text("*\n!kept.json5\n")

    def names():
        assert all_violations(write_index(root)) == []
        return list(index_of(root)["nodes"])

    assert names() == ["i", "kept", "m", "n"]
    git(tmp_path, "init")
    (tmp_path / ".git/info/exclude").write_text("m.json5\n")
    (tmp_path / ".gitignore").write_text("n.json5\n{\n")
    assert names() == ["kept", "m", "n"]


def test_the_check_writes_nothing_and_a_current_index_keeps_its_layout(tmp_path):
    copy = shutil.copytree(EXAMPLES, tmp_path / "hub")
    assert peppy("repo", "index", copy).returncode == 0
    (copy / "contracts/rgb_camera.json5").unlink()
    assert peppy("repo", "index", copy, "--check").returncode == 1
    assert (copy / INDEX).read_bytes() == (EXAMPLES / INDEX).read_bytes()


def test_every_difference_is_told_at_its_line_and_indexing_mends_them(tmp_path):
    copy = shutil.copytree(EXAMPLES, tmp_path / "hub")
    (copy / "nodes/episode_recorder/peppy.json5").unlink()
    (copy / "contracts/rgb_camera.json5").rename(copy / "camera.json5")
    swap(copy / "contracts/episode_recording.json5", 'tag: "v1"', 'tag: "v2"')
    write(copy / "new.json5", document("node", "uvc_camera", "v2"))
    swap(copy / INDEX, '"exposures/', '"./exposures/')
    status, violations = reported("repo", "index", copy, "--check")
    assert [(v["rule"], v["line"]) for v in violations] == [
        ("index-missing", 6),
        ("index-unlisted", 9),
        ("index-mismatch", 23),
        ("index-moved", 28),
        ("invalid-value", 35),
    ]
    assert (status, peppy("repo", "index", copy).returncode, found(copy)) == (1, 0, [])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("rig.json5", "", "the file is empty"),
        ("rig.json5", "{}", "has no `peppy_schema`"),
        (".ignore", "rig.json5", "is hidden, ignored"),
    ],
)
def test_a_listed_file_that_is_not_found_says_why(tmp_path, name, text, words):
    (hub(tmp_path) / name).write_text(text)
    [violation] = all_violations(check_repository(tmp_path))
    assert violation.rule == "index-mismatch" and words in violation.message


@pytest.mark.parametrize("path", ["/a", ".", "../a", "a/../b", "a//b", "a\\b", "a/", "", "a\0"])
def test_a_path_cannot_leave_the_repository(tmp_path, path):
    swap(hub(tmp_path) / INDEX, '"rig.json5"', json.dumps(path))
    assert found(tmp_path) == [("invalid-value", "error")]


def test_two_claims_are_both_named_and_no_index_is_written(tmp_path):
    for name in ("a", "b"):
        shutil.copy(FIXTURES / "rig.json5", tmp_path / f"{name}.json5")
    status, [violation] = reported("repo", "index", cwd=tmp_path)
    assert status == 1 and "both a.json5 and b.json5" in violation["message"]
    assert not (tmp_path / INDEX).exists()


@pytest.mark.parametrize(
    ("old", "new", "encoding", "rule"),
    [
        ("server:", "server", "utf-8", "syntax"),
        ('"mcp_exposure/v1"', "\u201cmcp_exposure/v1\u201d", "utf-8", "syntax"),
        ('name: "bench", ', "", "utf-8", "missing-key"),
        ('tag: "v1"', 'tag: "v1", tag: "v2"', "utf-8", "repeated-key"),
        ("", "", "utf-16", "encoding"),
        ("", "", "utf-16-be", "encoding"),
    ],
)
def test_an_exposure_with_no_identity_never_passes_unseen(tmp_path, old, new, encoding, rule):
    path = hub(tmp_path) / "bench.json5"
    path.write_text(path.read_text().replace(old, new, 1), encoding)
    assert found(tmp_path) == found(tmp_path, Folders([tmp_path])) == [(rule, "error")]
    [left_out] = all_violations(write_index(tmp_path))
    assert (left_out.path, left_out.severity) == (str(path), "warning")
    assert "mcp_exposures" not in index_of(tmp_path) and found(tmp_path) == [(rule, "error")]


def test_another_broken_document_is_an_error_only_while_it_is_listed(tmp_path):
    swap(hub(tmp_path) / "rig.json5", "interfaces:", "interfaces")
    assert found(tmp_path) == found(tmp_path, Folders([tmp_path])) == [("syntax", "error")]
    write_index(tmp_path)
    assert found(tmp_path) == [("syntax", "warning")]
    assert found(tmp_path, Folders([tmp_path])) == [("syntax", "error")]


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda path: swap(path, '"store"', '"keep"'), "unknown-member"),
        (lambda path: swap(path, "interfaces:", "interfaces"), "syntax"),
        (lambda path: path.rename(path.with_name("moved.json5")), "index-moved"),
        (
            lambda path: write(path.with_name("z.json5"), edited("rig", {})),
            "identity-claimed-twice",
        ),
    ],
)
def test_a_listed_hub_is_checked_against_its_own_contracts_as_they_are_now(tmp_path, change, rule):
    listed(hub(tmp_path))
    refresh()
    change(tmp_path / "rig.json5")
    assert found(tmp_path, Caches()) == [(rule, "error")]


@pytest.mark.parametrize("tag", ["mcp_exposures/v1", "mcp/v1", None, REMOVE])
def test_an_exposure_with_a_wrong_schema_fails_the_check_of_exposures(tmp_path, tag):
    write(hub(tmp_path) / "new.json5", edited("bench", {"peppy_schema": tag}))
    assert found(tmp_path) == [("unknown-schema", "warning")]
    assert found(tmp_path, Folders([tmp_path])) == [("unknown-schema", "error")]


def test_a_name_that_is_not_utf_8_is_pointed_out_once(tmp_path):
    write(hub(tmp_path) / os.fsdecode(b"caf\xe9/a.json5"), {})
    done = peppy("repo", "index", tmp_path, "--check")
    assert (done.stdout.count("[file-name]"), done.stderr) == (1, "")


def test_the_report_of_the_specification(tmp_path):
    listed(hub(tmp_path / "contracts", "rig"))
    refresh()
    folder = tmp_path / "hub"
    write(folder / "a.json5", edited("bench", {"rig.actions.0.tool": "rig.view"}))
    write(folder / "b.json5", edited("bench", {"manifest.tag": "v2", "rig.contract.name": "zz"}))
    write_index(folder)
    done = peppy(*CHECK, cwd=folder)
    assert done.returncode == 1
    assert [line for line in done.stdout.splitlines() if "   at " not in line] == [
        "2 exposures do not validate:",
        "  - mcp_exposure `bench:v1` (a.json5):",
        "    - public name `rig.view` is claimed twice, first by `targets.rig.topics[0]`",
        "  - mcp_exposure `bench:v2` (b.json5):",
        "    - contract `zz:v1-b` not in contract cache; run `peppy repo refresh`",
    ]


SAVES = {
    "bom": lambda text: f"\ufeff{text}",
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "json": lambda text: json.dumps(json5.loads(text)),
    "accents": lambda text: f"// Caméra à l'avant\n{text}",
}


@pytest.mark.parametrize("save", SAVES)
def test_a_hub_saved_another_way_gives_the_same_catalog(tmp_path, save):
    folder = hub(tmp_path / "mon dépôt")
    for path in folder.iterdir():
        path.write_bytes(SAVES[save](path.read_text()).encode())
    listed(folder)
    refresh()
    assert reported(*CHECK, folder) == (0, [])
    ours, clean = (
        json.loads(peppy("mcp", "catalog", "bench:v1", *options).stdout)
        for options in ((), ("--contracts", FIXTURES))
    )
    sha256 = hashlib.sha256((folder / "rig.json5").read_bytes()).hexdigest()
    assert ours == clean | {"contracts": [clean["contracts"][0] | {"sha256": sha256}]}
