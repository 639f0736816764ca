"""The list of repositories in `conf/`, and which repository wins an identity."""

from contextlib import ExitStack

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peppy_schema import ListText, parse_document
from peppy_validate import Caches, Unresolved, list_repositories, refresh, write_index
from support.documents import write
from support.hubs import commit, document, hub, labelled, listed, winner
from support.processes import PEPPY, peppy, running


@pytest.fixture
def conf(home):
    (home / "conf").mkdir()
    return home / "conf/repositories.json5"


def repo(*arguments, **options):
    done = peppy("repo", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_public_hubs_count_as_listed_until_there_is_a_list(conf, tmp_path):
    assert [listing.repository.id for listing in list_repositories()] == list(range(1000, 1005))
    repo("add", ".", "--top", cwd=tmp_path)
    first, *_, last = json5.loads(conf.read_text())
    assert (first["type"], first["ref"]) == ("git", "main") and "nodes-hub" in first["url"]
    assert last == {"id": 999, "type": "fs", "path": str(tmp_path)}

    repo("remove", 1001)
    conf.write_text(conf.read_text().replace('"main"', '"dev"'))
    assert repo("init").count("Added") == 1 and "launchers-hub" in conf.read_text()
    assert "Added" not in repo("init")


def test_priority_shadowing_and_exclusion(tmp_path, home):
    a, b, c = (labelled(tmp_path / name, name) for name in "abc")
    repo("init", "--empty")
    repo("add", a)
    repo("add", b)
    assert "not read yet" in repo("list")
    repo("refresh")
    assert winner() == "a"
    assert repo("list").splitlines()[3].endswith("rig.json5  (shadowed by repository 1000)")

    repo("add", c, "--top")
    repo("refresh")
    assert winner() == "c"
    repo("exclude", c)
    assert winner() == "a" and f"999  {c}: excluded" in repo("refresh")
    repo("remove", 1000)
    assert winner() == "b"
    repo("exclude", c, "--undo")
    assert winner() == "c"
    assert sorted(path.name for path in home.iterdir()) == ["conf", "mcp_exposure"]


def test_a_folder_within_a_repository_can_be_excluded(tmp_path):
    for name in ("old", "older"):
        write(tmp_path / name / "a.json5", document("contract", name, interfaces={}))
    write_index(tmp_path)
    listed(tmp_path)
    repo("exclude", tmp_path / "old")
    assert [item.identity for item in refresh()[0].items] == ["older:v1"]


def test_a_url_with_no_ref_excludes_every_ref(tmp_path):
    commit(hub(tmp_path))
    listed()
    repo("add", tmp_path.as_uri(), "--ref", "main")
    repo("exclude", tmp_path.as_uri(), "--ref", "other")
    assert len(refresh()[0].items) == 2
    repo("exclude", f"{tmp_path.as_uri()}.git")
    assert refresh()[0].excluded


def test_a_folder_excludes_a_git_source_in_it_and_a_miss_is_told(tmp_path):
    commit(hub(tmp_path / "a"))
    listed((tmp_path / "a").as_uri())
    assert "matches no listed repository" in repo("exclude", "file:///elsewhere")
    assert "affects repository 1000" in repo("exclude", tmp_path / "a")
    assert refresh()[0].excluded


@pytest.mark.parametrize(
    "url",
    [
        " https://u:SECRET@127.0.0.1/a.git\r",
        "https://u:SECRET/SECRET SECRET@127.0.0.1/a.git",
        "https://127.0.0.1/a.git?private_token=SECRET",
        "https://SECRET@127.0.0.1/a\tb.git",
    ],
)
def test_a_token_stays_out_of_the_output_and_from_other_users(conf, url):
    listed()
    done = peppy("repo", "add", url)
    said = done.stdout + done.stderr + repo("list")
    assert "127.0.0.1/a" in said and "SECRET" not in said
    assert conf.stat().st_mode & 0o077 == 0


def test_edits_keep_comments_priorities_links_and_permissions(conf, tmp_path):
    real = tmp_path / "dotfiles.json5"
    real.write_bytes(
        b"\xef\xbb\xbf// Mine, all mine.\r\n[\r\n"
        b'  { type: "fs", /* the arm */ path: "/arm" }, // First, of those with no id.\r\n'
        b'  { id: 7, type: "fs", path: "/gone" },\r\n'
        b'  { type: "fs", path: "/leg" } // Last.\r\n]\r\n'
    )
    real.chmod(0o600)
    conf.symlink_to(real)
    repo("add", tmp_path)
    repo("remove", 7)
    assert real.read_bytes() == (
        b"\xef\xbb\xbf// Mine, all mine.\r\n[\r\n"
        b'  { id: 8, type: "fs", /* the arm */ path: "/arm" }, // First, of those with no id.\r\n'
        b'  { id: 9, type: "fs", path: "/leg" }, // Last.\r\n'
        b'  { id: 10, type: "fs", path: "%s" },\r\n]\r\n' % bytes(tmp_path)
    )
    assert real.stat().st_mode & 0o777 == 0o600


GAPS = st.lists(st.sampled_from([" ", "\n", "// a, ]}\n", "/* {, */"]), max_size=3).map("".join)


@given(st.lists(st.tuples(GAPS, GAPS, st.booleans()), max_size=4), GAPS, st.booleans())
def test_any_list_is_edited_without_losing_an_item_or_a_comment(items, end, comma):
    written = [f"{before}{{n: [{n}, '}},']}}{after}" for n, (before, after, _) in enumerate(items)]
    text = f"[{','.join(written)}{',' * (comma and bool(items))}{end}]{end}"
    editor = ListText(parse_document(text.encode()))
    kept = [n for n, (_, _, keep) in enumerate(items) if keep]
    editor.items = [item if n in kept else "" for n, item in enumerate(editor.items)] + ["{n: [9]}"]
    result = editor.render().decode()
    assert [item["n"][0] for item in json5.loads(result)] == [*kept, 9]
    assert all(result.count(comment) == text.count(comment) for comment in ("// a, ]}", "/* {, */"))


def test_adding_from_many_processes_at_once_loses_nothing(tmp_path):
    listed()
    with ExitStack() as stack:
        adding = [
            stack.enter_context(running(PEPPY, "repo", "add", hub(tmp_path / n))) for n in "abcd"
        ]
        assert [process.wait(30) for process in adding] == [0] * 4
    assert [listing.repository.id for listing in list_repositories()] == list(range(1000, 1004))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("add", "absent"), 1, "absent is neither a folder nor a git URL"),
        (("exclude", "absent"), 1, "absent is neither a folder nor a git URL"),
        (("add", ""), 1, "the source is empty"),
        (("add", "./"), 1, "already listed, as repository 1000"),
        (("add", ".", "--ref", "--upload-pack=x"), 1, "`ref` must be a branch"),
        (("add", ".", "--ref", "a:b"), 1, "`ref` must be a branch"),
        (("add", "--", "-o@localhost:x"), 1, "`url` must be a git URL"),
        (("exclude", ".", "--undo"), 1, "is not excluded"),
        (("remove", "5"), 1, "no repository has the id 5"),
        (("remove", "first"), 2, "not a valid integer"),
        (("index", "absent"), 2, "does not exist"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(conf, tmp_path, arguments, status, words):
    listed(tmp_path)
    before = conf.read_bytes()
    done = peppy("repo", *arguments, cwd=tmp_path)
    assert done.returncode == status and words in done.stderr
    assert list(conf.parent.iterdir()) == [conf] and conf.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[{id: 1, type: "fs", path: "/a"},\n {id: 1, type: "fs", path: "/b"}]', ":2:7: id 1 is"),
        ('[{type: "fs", path: "a"}]', ":1:21: `[0].path` must be an absolute path"),
        ('[{type: "git", url: "a", branch: "b"}]', "use `ref` in its place"),
        ('[{type: "git", url: "--upload-pack=x"}]', "must be a git URL"),
        ("[{", "not valid JSON5"),
        ("{}", "must be a list"),
    ],
)
def test_a_broken_list_is_refused_at_its_line_and_left_alone(conf, tmp_path, text, words):
    conf.write_text(text)
    done = peppy("repo", "add", tmp_path)
    assert done.returncode == 1 and words in done.stderr and conf.read_text() == text
    with pytest.raises(Unresolved, match=r"repositories\.json5"):
        Caches().contract("rig:v1-b")
