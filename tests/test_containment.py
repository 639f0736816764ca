"""No path in an index or an order leaves its folder, and git reads no source as an option."""

import asyncio
import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec
import pytest

from peppy_schema import read_document
from peppy_stack import StackError
from peppy_stack._daemon.federation import Federation
from peppy_stack._daemon.folder import private_folder
from peppy_stack._daemon.host import Host
from peppy_stack._daemon.messages import Envelope, Prepare, Replies, ShippedNode, Start, answer
from peppy_stack._daemon.peers import Peers
from peppy_stack._daemon.record import Owner, Record
from peppy_validate import Checkout, PlannedInstance, RepositoryError, Source, _git, refresh
from peppy_wire import Core
from support.documents import INDEX, edited
from support.hubs import commit, hub, listed, swap
from support.stacks import probe

MANIFEST = "probe/peppy.json5"


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("linked", [INDEX, "inner"])
def test_neither_an_index_nor_a_folder_on_a_path_is_followed_out(tmp_path, linked, in_git):
    # Its name begins like the repository's, which a comparison of strings would let pass.
    root, outside = hub(tmp_path / "hub", "rig"), hub(tmp_path / "hub2", "rig")
    if linked == INDEX:
        (root / INDEX).unlink()
        (root / INDEX).symlink_to(outside / INDEX)
    else:
        (root / "inner").symlink_to(outside)
        swap(root / INDEX, '"rig.json5"', '"inner/rig.json5"')
    if in_git:
        commit(root)
    listed(root.as_uri() if in_git else root)
    [listing] = refresh()
    assert not any(item.text for item in listing.items)
    problem = listing.cached.problem or listing.items[0].problem
    assert "inside the repository" in problem or "leaves the repository" in problem


@pytest.mark.parametrize("field", ["location", "ref"])
def test_git_takes_no_option_even_from_a_source_that_nothing_checked(tmp_path, field):
    commit(root := hub(tmp_path / "hub"))
    option = f"--upload-pack=touch {tmp_path}/ran; git-upload-pack"
    # With the option in its place, git would take the ref for the repository.
    source = replace(Source("git", str(root), str(root)), **{field: option})
    (folder := tmp_path / "checkout").mkdir()
    with pytest.raises(RepositoryError):
        _git.check_out(source, folder, print)
    with suppress(RepositoryError):
        assert not _git.is_at(source, "0" * 40, folder)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
async def order(network):
    """Gives an order as another daemon does once TLS has let it in. Raises `StackError`."""
    private_folder()
    peers, host = Peers(Federation("far", "", "", ""), "same"), Host(Record(), lambda: None)
    host.core = Core("far", network)

    async def order(order):
        raw = msgspec.Raw(msgspec.json.encode(order))
        request = msgspec.json.encode(Envelope(Owner("1", "desk"), "far", "same", raw))
        replies = Replies(print)
        await answer(partial(peers.take, request, asyncio.Event(), host), replies.feed)
        replies.result(AssertionError("no ending"))

    yield order
    host.core.close()


@pytest.fixture
def node(tmp_path):
    """A sound node from git, whose repository has links to a copy of it outside."""
    root, outside = probe(tmp_path / "hub"), probe(tmp_path / "outside")
    (root / "away").symlink_to(outside / "probe")
    (root / "probe/away").symlink_to(outside / "probe")
    (root / "probe/away.json5").symlink_to(outside / MANIFEST)
    checkout = Checkout(root.as_uri(), commit(root), MANIFEST)
    return ShippedNode("probe:v1", None, read_document(root / MANIFEST).sha256, checkout)


def changed(node, **checkout):
    return msgspec.structs.replace(node, checkout=replace(node.checkout, **checkout))


def files_in(folder):
    return [name for _, _, names in os.walk(folder) for name in names]


async def test_a_link_out_of_a_shipped_node_stays_a_link(order, node, home):
    await order(Prepare([node]))
    [copy] = home.glob("*/builds/probe/v1/*/node")
    assert (copy / "away").is_symlink() and (copy / "away.json5").is_symlink()
    assert sorted(files_in(copy)) == ["away.json5", "peppy.json5", "probe.py"]


@pytest.mark.parametrize(
    "path", ["{outside}", "../" * 30 + "{outside}", "away/peppy.json5", "probe/away.json5", "."]
)
async def test_a_shipped_path_stays_in_its_checkout(order, node, home, tmp_path, path):
    path = path.format(outside=tmp_path / "outside" / MANIFEST)
    with pytest.raises(StackError, match="leaves its repository"):
        await order(Prepare([changed(node, path=path)]))
    assert files_in(home) == []


async def test_another_daemon_cannot_name_a_folder_of_this_machine(order, node, home, tmp_path):
    local = ShippedNode(node.identity, None, node.sha256, None, str(tmp_path / "hub" / MANIFEST))
    with pytest.raises(StackError, match="must come from git"):
        await order(Prepare([local]))
    assert files_in(home) == []


@pytest.mark.parametrize("field", ["url", "commit"])
async def test_a_shipped_url_or_commit_is_no_option(order, node, tmp_path, field):
    option = f"--upload-pack=touch {tmp_path}/ran; git-upload-pack"
    with pytest.raises(StackError, match="git failed"):
        await order(Prepare([changed(node, **{"commit": node.checkout.url, field: option})]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("identity", ["..:..", "../a:v1", "a:{away}", "a:v1:..", "a", "a:v1\n"])
async def test_a_shipped_identity_names_no_other_folder(order, node, home, tmp_path, identity):
    node.identity = identity.format(away=tmp_path / "away")
    with pytest.raises(StackError, match="not a `name:tag`"):
        await order(Prepare([node]))
    assert files_in(home) == []


def pinned(value):
    content = json.dumps(value)
    pin = value["manifest"] | {"sha256": hashlib.sha256(content.encode()).hexdigest()}
    return {"pin": pin, "content": content}


@pytest.mark.parametrize("key", ["name", "tag"])
async def test_a_shipped_exposure_names_no_other_folder(order, home, key):
    def server(edits):
        spec = {"exposures": [pinned(edited("bench", edits))]}
        return ShippedNode("server:builtin", spec | {"contracts": [pinned(edited("rig", {}))]})

    with pytest.raises(StackError, match="cannot be prepared"):
        await order(Prepare([server({f"manifest.{key}": "a/../../away"})]))
    assert files_in(home) == []
    await order(Prepare([server({})]))
    assert os.listdir(home / "built_in") == ["mcp_bench_v1"]


@pytest.mark.parametrize("instance_id", ["..", "../../away", "{away}", "", "a/b", "a\0"])
async def test_a_shipped_instance_id_names_no_other_folder(
    order, node, home, tmp_path, instance_id
):
    await order(Prepare([node]))
    before = {*home.rglob("*"), *tmp_path.iterdir()}
    instance_id = instance_id.format(away=tmp_path / "away")
    plan = PlannedInstance(instance_id, node.identity, {}, {}, {}, False, None, "far", ())
    with pytest.raises(StackError, match="is not a name"):
        await order(Start("launcher", 0, [plan], {instance_id: "far"}))
    assert {*home.rglob("*"), *tmp_path.iterdir()} == before
