"""`peppy repo refresh`, with real folders and real git."""

import os
import shutil
import signal
import socket
from contextlib import suppress

import pytest

from peppy_validate import (
    Caches,
    Source,
    Unresolved,
    _git,
    add_repository,
    refresh,
    remove_repository,
    write_index,
)
from support.documents import FIXTURES, INDEX, write
from support.hubs import commit, document, git, hub, labelled, listed, swap, winner
from support.processes import PEPPY, peppy, running


def test_a_change_shows_only_after_a_refresh(tmp_path):
    listed(labelled(tmp_path, "old"))
    refresh()
    labelled(tmp_path, "new")
    assert winner() == "old"
    refresh()
    assert winner() == "new"


def test_a_repository_that_no_refresh_has_tried_lets_none_below_it_answer(tmp_path):
    listed(labelled(tmp_path / "low", "low"))
    refresh()
    add_repository(Source.parse(str(labelled(tmp_path / "top", "top"))), top=True)
    with pytest.raises(Unresolved, match="run `peppy repo refresh`"):
        winner()


def test_a_git_source_gives_what_is_committed_at_its_ref(tmp_path):
    first = commit(labelled(tmp_path, "first"))
    commit(labelled(tmp_path, "tagged"))
    git(tmp_path, "tag", "-m", "Release", "v1")
    commit(labelled(tmp_path, "head"))
    git(tmp_path, "branch", "feature/x", first)
    labelled(tmp_path, "uncommitted")
    listed()
    for ref, label in [(None, "head"), ("v1", "tagged"), ("feature/x", "first"), (first, "first")]:
        added = add_repository(Source.parse(tmp_path.as_uri(), ref))
        for _ in ("fetched", "unchanged"):
            progress = []
            [listing] = refresh(lambda _, text, seen=progress: seen.append(text))
            assert (winner(), listing.cached.problem) == (label, None)
        assert progress == ["fetching"]
        remove_repository(added.id)

    add_repository(Source.parse(str(tmp_path), "main"))
    refresh()
    last = commit(tmp_path)
    assert (refresh()[0].cached.commit, winner()) == (last, "uncommitted")


def test_committed_bytes_are_kept_whatever_git_would_convert(tmp_path, monkeypatch):
    folder = hub(tmp_path / "hub")
    (folder / ".gitattributes").write_text("*.json5 text eol=crlf\n")
    commit(folder)
    (tmp_path / "gitconfig").write_text("[core]\nautocrlf = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    listed(folder.as_uri())
    refresh()
    assert Caches().find("contract", "rig:v1-b").content == (FIXTURES / "rig.json5").read_bytes()


def test_run_from_a_git_hook_it_leaves_that_checkout_alone(tmp_path, monkeypatch):
    commit(labelled(tmp_path / "hub", "a"))
    mine = commit(hub(tmp_path / "mine", "bench"))
    listed((tmp_path / "hub").as_uri())
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "mine/.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "mine/.git/index"))
    refresh()
    assert winner() == "a"
    assert git(tmp_path / "mine", "rev-parse", "HEAD") == mine
    assert git(tmp_path / "mine", "status", "--short") == ""


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (shutil.rmtree, "git failed: fatal:"),
        (lambda folder: git(folder, "branch", "-m", "renamed"), "couldn't find remote ref main"),
        (lambda folder: ((folder / INDEX).unlink(), commit(folder)), "there is no index"),
        (lambda folder: (swap(folder / INDEX, ":", ""), commit(folder)), f"{INDEX}:2:"),
        (lambda folder: (swap(folder / INDEX, '"rig.', '"../rig.'), commit(folder)), "`..`"),
    ],
)
def test_a_source_that_fails_keeps_its_entries_and_the_rest_go_on(tmp_path, damage, words):
    commit(labelled(tmp_path / "a", "a"))
    listed(other := hub(tmp_path / "b", "rig"))
    add_repository(Source.parse(str(tmp_path / "a"), "main"), top=True)
    refresh()
    damage(tmp_path / "a")
    hub(other)
    done = peppy("repo", "refresh")
    assert done.returncode == 0 and words in done.stderr and "keeping 1 item" in done.stderr
    assert winner() == "a" and Caches().find("mcp_exposure", "bench:v1")
    assert words in peppy("repo", "list").stdout
    assert peppy("repo", "refresh", "--strict").returncode == 1


def link_out(path):
    path.rename(path.parent.parent / "outside.json5")
    path.symlink_to("../outside.json5")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: swap(path, ":", ""), "cannot be read at line 2"),
        (lambda path: swap(path, '"v1-b"', '"v2"'), "holds contract `rig:v2`"),
        (os.remove, "does not exist"),
        (link_out, "leaves the repository"),
    ],
)
def test_one_unreadable_document_takes_down_nothing_else(tmp_path, home, damage, words):
    a = labelled(tmp_path / "a", "a")
    listed(a, labelled(tmp_path / "b", "b"))
    refresh()
    write(a / "new.json5", document("contract", "new", never_seen=1))
    write_index(a)
    damage(a / "rig.json5")
    done = peppy("repo", "refresh", "--strict")
    assert done.returncode == 0 and words in done.stderr and "previous content" in done.stderr
    assert winner() == "a" and Caches().find("contract", "new:v1")

    shutil.rmtree(home / "mcp_exposure")
    refresh()
    with pytest.raises(Unresolved, match=words):  # And not the `rig` of b.
        winner()


def test_a_damaged_cache_is_an_error_until_a_refresh_mends_it(tmp_path, home):
    listed(labelled(tmp_path / "a", "first"), labelled(tmp_path / "b", "b"))
    refresh()
    [file] = (path for path in home.glob("*/cache/*") if "first" in path.read_text())
    file.write_text(file.read_text()[:50])
    with pytest.raises(Unresolved, match="damaged"):
        winner()
    (tmp_path / "a").rename(tmp_path / "away")
    refresh()
    with pytest.raises(Unresolved, match="the folder does not exist"):
        winner()
    (tmp_path / "away").rename(tmp_path / "a")
    refresh()
    assert winner() == "first"


def test_a_cache_of_format_1_is_read(home):
    (home / "conf").mkdir()
    (home / "conf/repositories.json5").write_text('[{ type: "git", url: "file:///hub" }]')
    item = {"kind": "node", "identity": "a:v1", "path": "a.json5", "text": "{}"}
    state = {"commit": "c" * 40, "problem": None}
    stored = {
        "format": 1,
        "damaged": False,
        "refreshed": "2027-01-02T00:00:00+00:00",
        "items": [item | state],
    }
    write(home / "mcp_exposure/cache/f7c91191dd1cc79a8d07244682d3abc5.json", stored | state)
    assert Caches().find("node", "a:v1").content == b"{}"


@pytest.fixture
def silent(monkeypatch):
    """A git server on loopback that accepts a connection and says nothing."""
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:git:http")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server


def test_a_silent_server_is_given_up_on_and_a_token_is_never_shown(silent, monkeypatch):
    monkeypatch.setattr(_git, "_SILENCE_SECS", 0.3)
    listed(f"http://secret:secret@127.0.0.1:{silent.getsockname()[1]}/hub.git")
    assert "no answer" in refresh()[0].cached.problem
    silent.close()
    done = peppy("repo", "refresh")
    assert "git failed" in done.stderr
    assert "secret" not in done.stdout + done.stderr + peppy("repo", "list").stdout


def test_a_killed_refresh_leaves_usable_caches_and_a_second_one_waits(tmp_path, home, silent):
    listed(labelled(tmp_path / "a", "old"), other := hub(tmp_path / "b", "bench"))
    refresh()
    labelled(tmp_path / "a", "new")
    remove_repository(1001)
    slow = add_repository(Source.parse(f"git://127.0.0.1:{silent.getsockname()[1]}/hub"))
    add_repository(Source.parse(str(other)))
    with running(PEPPY, "repo", "refresh", start_new_session=True) as first, silent.accept()[0]:
        assert first.stderr.readline().endswith("/hub): fetching\n")
        assert winner() == "new" and Caches().find("mcp_exposure", "bench:v1")
        remove_repository(slow.id)
        with running(PEPPY, "repo", "refresh") as second:
            assert "waiting for another refresh" in second.stderr.readline()
            first.kill()
            assert second.wait(30) == 0
        with suppress(ProcessLookupError):
            os.killpg(first.pid, signal.SIGKILL)  # Its git.
    assert winner() == "new" and not list(home.glob("*/checkouts/*"))


def test_git_reports_progress_as_it_goes(tmp_path):
    commit(hub(tmp_path))
    listed(tmp_path.as_uri())
    progress = []
    refresh(lambda repository, text: progress.append((repository.id, text)))
    assert progress[0] == (1000, "fetching") and "Receiving objects" in progress[-1][1]


def test_without_git_the_cause_is_named(tmp_path):
    listed(tmp_path.as_uri())
    done = peppy("repo", "refresh", env=os.environ | {"PATH": str(tmp_path)})
    assert "cannot run `git`" in done.stderr
