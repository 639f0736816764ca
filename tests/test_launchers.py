"""A launcher's exposures resolve to the built-in server, or to every reason why they cannot."""

import copy
import json
from pathlib import Path

import pytest

from peppy_schema import InvalidDocument
from peppy_validate import (
    Caches,
    Folders,
    Server,
    all_violations,
    check_repository,
    refresh,
    resolve_launcher,
    write_index,
)
from support.documents import CORPUS, EXAMPLES, REMOVE, edited, needs_shared, write
from support.hubs import commit, hub, listed
from support.launchers import (
    PIN,
    ROBOT,
    add,
    exposure,
    ids,
    launcher,
    planned,
    refusals,
    refused,
    resolve,
    serve,
    told,
)

pytestmark = pytest.mark.usefixtures("beside_a_robot")


def cached(source=None):
    """The caches, with the current folder as their one repository."""
    write_index(".")
    if source:
        commit(".")
    listed(source or Path.cwd())
    refresh()
    return Caches()


def server_of(plan):
    [server] = [node.server for node in plan.nodes.values() if node.server]
    return server


def test_the_example_launcher_resolves_by_its_name():
    resolved = resolve_launcher("mcp_camera_and_recording", Folders([EXAMPLES]), to_launch=True)
    assert all_violations(resolved.results) == []
    assert ids(resolved.plan) == [["front_cam_inst", "recorder_inst"], ["mcp_server"]]
    assert json.loads(json.dumps(resolved.plan.to_json()))["instances"][-1] == {
        "instance_id": "mcp_server",
        "node": "mcp_camera_and_recording_v1:builtin",
        "arguments": {"port": 8900},
        "env_vars": {},
        "links": {"front_camera": ["front_cam_inst"], "recorder": ["recorder_inst"]},
        "use_sim_time": False,
        "placeholder": None,
        "core_node": None,
        "endpoints": ["http://127.0.0.1:8900/camera_and_recording/v1/mcp"],
    }


def test_the_identity_is_in_the_order_of_names_and_then_tags():
    add(exposure("a-b"), exposure("a", "v2"), exposure("a", "v10"))
    plan = planned(ROBOT, serve("a-b:v1", " a : v2 ", "a:v10"))
    assert list(plan.nodes) == ["robot:v1", "mcp_a_v10_a_v2_a-b_v1:builtin"]


def test_the_identity_may_be_longer_than_a_file_name():
    names = [letter * 200 for letter in "ab"]
    add(*map(exposure, names))
    plan = planned(ROBOT, serve(*(f"{name}:v1" for name in names)))
    assert server_of(plan).manifest.name == "mcp_{}_v1_{}_v1".format(*names)


def test_two_tags_of_one_exposure_share_the_port():
    add(exposure("bench", "v2"))
    *_, server = planned(ROBOT, serve("bench:v1", "bench:v2", arguments={"port": 9})).instances
    assert server.endpoints == tuple(f"http://127.0.0.1:9/bench/v{n}/mcp" for n in (1, 2))


def test_a_shared_target_is_one_pinned_slot_that_consumes_the_union():
    target = edited("bench", {})["targets"]["rig"]
    (_, pose, *_, tick), (speed, *_) = target["topics"], target["services"]
    contract = {"contract": target["contract"]}
    one = {"rig": contract | {"topics": [tick, pose]}}
    two = {"rig": contract | {"topics": [pose]}, "left": contract | {"services": [speed]}}
    add(exposure("one", edits={"targets": one}), exposure("two", edits={"targets": two}))
    plan = planned(ROBOT, serve("one:v1", "two:v1", links={"rig": "arm", "left": "arm"}))
    manifest = server_of(plan).manifest
    assert [(s.link_id, s.identity, s.sha256, s.cardinality) for s in manifest.slots.values()] == [
        ("left", "rig:v1-b", PIN, "one"),
        ("rig", "rig:v1-b", PIN, "one"),
    ]
    assert [(each.link_id, each.name, each.consumed) for each in manifest.interfaces] == [
        ("rig", "pose", True),
        ("rig", "tick", True),
        ("left", "set_speed", True),
    ]
    assert manifest.run_cmd == ("peppy", "mcp", "serve")


def test_an_exposure_that_is_not_cached_is_refused_and_its_links_are_not():
    caches = cached()
    add(exposure("late"))
    served = serve("bench:v1", "late:v1", links={"rig": "arm", "its_own": "arm"})
    found = refusals(resolve(launcher(ROBOT, served), caches))
    assert told(found) == [("exposure-unresolved", '"late:v1"')]
    assert "peppy repo refresh" in found[0].message


def test_a_contract_that_is_not_cached_is_refused_in_each_document_that_names_it():
    Path("rig.json5").unlink()
    found = refusals(resolve(launcher(ROBOT, serve("bench:v1")), cached()))
    assert [(v.rule, Path(v.path).name) for v in found] == [
        ("contract-unresolved", "robot_v1.json5"),
        ("contract-unresolved", "bench.json5"),
    ]


def test_an_exposure_that_does_not_parse_is_refused_in_its_own_file():
    path = Path("bench.json5")
    path.write_text(path.read_text().replace("5000", "five", 1))
    assert told(refused(ROBOT, serve("bench:v1"))) == [("syntax", "deadline_ms: five")]


def test_every_violation_of_every_exposure_is_told_with_those_of_the_launcher():
    add(
        exposure("one", edits={"rig.topics.1.member": "post", "server.title": " "}),
        exposure("two", edits={"rig.services.0.restrict.speed.max": 200}),
    )
    served = serve("one:v1", "two:v1", "three:v1", arguments={"port": "80"}, links={"rig": "am"})
    assert told(refused(ROBOT, served)) == [
        ("exposure-unresolved", '"three:v1"'),
        ("unknown-instance", '"rig": "am"'),
        ("argument-type", '"port": "80"'),
        ("invalid-value", '"title": " "'),
        ("unknown-member", '"member": "post"'),
        ("restrict-bound", '"max": 200'),
    ]


def test_an_exposure_in_two_deployments_has_its_mistakes_told_once():
    add(exposure("bad", edits={"server.title": REMOVE}))
    other = serve("bad:v1", "bench:v1", instance_id="other", arguments={"port": 1})
    assert [v.rule for v in refused(ROBOT, serve("bad:v1"), other)] == ["missing-key"]


def test_a_pin_must_be_the_hash_of_the_resolved_contract():
    add(exposure("stale", edits={"rig.contract.sha256": "0" * 64}))
    [found] = refused(ROBOT, serve("stale:v1"))
    assert found.rule == "pin-mismatch" and PIN in found.message


def test_two_exposures_cannot_pin_one_contract_at_different_bytes():
    for name, pin in (("fresh", PIN), ("stale", "0" * 64)):
        add(exposure(name, edits={"rig.contract.sha256": pin}))
    mismatch, clash = refused(ROBOT, serve("fresh:v1", "stale:v1"))
    assert (mismatch.rule, clash.rule) == ("pin-mismatch", "pin-clash")
    assert all(word in clash.message for word in ("`fresh:v1`", "`stale:v1`", "`rig:v1-b`"))


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        ({"exposures": ["bench:v1"], "name": "robot:v1"}, "forms-mixed"),
        ({"exposures": ["bench:v1"], "name": {}}, "forms-mixed"),
        ({"exposures": []}, "invalid-value"),
        ({"exposures": ["bench"]}, "invalid-value"),
        ({"exposure": ["bench:v1"]}, "unknown-key"),
        ({"name": "robot", "tags": "v1"}, "unknown-key"),
        ({"local": "./robot"}, "unknown-key"),
        ({}, "missing-key"),
    ],
)
def test_a_source_in_no_single_form_is_one_mistake(source, rule):
    assert [v.rule for v in refused(ROBOT, serve() | {"source": source})] == [rule]


def test_an_exposure_is_listed_once():
    found = refused(ROBOT, serve("bench:v1", "bench: v1"))
    assert told(found) == [("exposure-listed-twice", '"bench: v1"')]


def test_one_set_in_two_deployments_is_refused_with_the_remedy():
    add(exposure("other"))
    again = serve("other:v1", "bench:v1", instance_id="again", arguments={"port": 1})
    [found] = refused(ROBOT, serve("bench:v1", "other:v1"), again)
    assert found.rule == "deployment-repeated" and "`bench:v1`, `other:v1`" in found.message
    assert "one deployment with one instance per host" in found.hint


def test_two_sets_that_spell_one_identity_are_refused():
    add(exposure("a_b", "c"))
    write(Path("other.json5"), exposure("a", "b_c"))
    [found] = refused(ROBOT, serve("a_b:c"), serve("a:b_c", instance_id="b", arguments={"port": 1}))
    assert found.rule == "deployment-repeated" and "`mcp_a_b_c:builtin`" in found.message


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ({"rig": "arm", "camera": "arm"}, ("unknown-slot", '"camera": "arm"')),
        ({"rigg": "arm"}, ("unknown-slot", '"rigg": "arm"')),
        ({}, ("link-missing", '"links": {}')),
    ],
)
def test_the_links_are_exactly_the_targets(links, expected):
    found = refused(ROBOT, serve("bench:v1", links=links))
    assert told(found) == [expected] and "`rig`" in found[0].message


@pytest.mark.parametrize("order", [1, -1])
def test_a_target_clash_names_both_exposures_and_both_contracts(order):
    add(edited("rig", {"manifest.tag": "v2"}), exposure("new", edits={"rig.contract.tag": "v2"}))
    [found] = refused(ROBOT, serve(*["bench:v1", "new:v1"][::order]))
    assert found.rule == "target-clash"
    assert all(f"`{n}`" in found.message for n in ("bench:v1", "new:v1", "rig:v1-b", "rig:v2"))


@pytest.mark.parametrize("port", [0, False, 0.0, 65536, None, [1]])
def test_a_wrong_port_is_one_mistake_in_each_instance(port):
    served = serve("bench:v1", arguments={"port": port})
    served["instances"].append(served["instances"][0] | {"instance_id": "other"})
    assert [v.rule for v in refused(ROBOT, served)] == ["argument-type"] * 2


def test_a_server_whose_port_will_be_taken_starts_last_with_a_warning():
    served = serve("bench:v1")
    served["instances"].append(served["instances"][0] | {"instance_id": "far", "core_node": "b"})
    written = launcher(served, ROBOT, core_nodes=["b"])
    assert ids(resolve(written).plan) == [["arm"], ["server", "far"]]
    resolved = resolve(written, local=True)
    assert ids(resolved.plan) == [["arm"], ["server"], ["far"]]
    assert [v.rule for v in all_violations(resolved.results)] == ["port-shared"]


FAR = launcher(
    ROBOT | {"instances": [{"instance_id": "arm", "core_node": "far"}]},
    serve("bench:v1", core_node="far"),
    core_nodes=["far"],
)


def test_nothing_from_a_filesystem_repository_goes_to_another_machine():
    caches = cached()
    found = refusals(resolve(FAR, caches, {"far": "cn-2"}))
    assert told(found) == [("not-shippable", '"core_node": "far"')] * 4
    things = ("node `robot:v1`", "contract `rig:v1-b`", "exposure `bench:v1`", "contract `rig")
    assert all(thing in v.message for thing, v in zip(things, found, strict=True))
    assert resolve(FAR, caches, {"far": None}).plan


def test_what_comes_from_git_goes_to_another_machine_at_its_commit():
    url = Path.cwd().as_uri()
    write(Path("far.json5"), FAR)
    plan = resolve_launcher("far", cached(url), {"far": "cn-2"}, to_launch=True).plan
    assert [(each.placeholder, each.core_node) for each in plan.instances] == [("far", "cn-2")] * 2
    checkout = plan.nodes["robot:v1"].checkout
    assert (plan.launcher, checkout.url, checkout.path) == ("far", url, "robot_v1.json5")


def test_a_folder_that_shadows_git_does_not_go_to_another_machine():
    caches = cached(Path.cwd().as_uri())
    resolver = caches.including([caches.folder(hub(Path("../mine"), "bench"))])
    [found] = refusals(resolve(FAR, resolver, {"far": "cn-2"}))
    assert found.rule == "not-shippable" and "`bench:v1`" in found.message


def test_a_folder_resolves_although_the_list_of_repositories_is_broken(home):
    write(home / "conf/repositories.json5", "broken")
    resolver = Caches().including([Caches().folder(Path("."))])
    assert resolve(launcher(ROBOT, serve("bench:v1")), resolver).plan


def test_resolving_writes_nothing(home, tmp_path):
    def files():
        paths = (*home.rglob("*"), *tmp_path.rglob("*"), home, tmp_path)
        return {path: path.stat().st_mtime_ns for path in paths}

    write(Path("far.json5"), FAR)
    caches = cached(Path.cwd().as_uri())
    before = files()
    assert resolve_launcher("far", caches, {"far": "cn-2"}, to_launch=True).plan
    assert files() == before


def test_a_spec_gives_the_same_server_with_no_repository():
    Path("rig.json5").write_bytes(b"\xef\xbb\xbf// \xc3\xa9\r\n" + Path("rig.json5").read_bytes())
    add(exposure("other", edits={"rig.actions.0.tool": "a" * 65}))  # A warning refuses nothing.
    server = server_of(resolve(launcher(ROBOT, serve("other:v1", "bench:v1"))).plan)
    again = Server.from_spec(json.loads(json.dumps(server.to_spec())), "spec.json")
    assert again.manifest.document.content == server.manifest.document.content
    assert [c.to_json() for c in again.catalogs] == [c.to_json() for c in server.catalogs]


@pytest.mark.parametrize("kind", ["exposures", "contracts"])
def test_a_spec_that_was_tampered_with_is_refused(kind):
    spec = server_of(planned(ROBOT, serve("bench:v1"))).to_spec()
    changed, renamed = copy.deepcopy(spec), copy.deepcopy(spec)
    changed[kind][0]["content"] += " "
    renamed[kind][0]["pin"]["name"] = "other"
    for wrong, words in [
        (changed, "hashes to"),
        (renamed, "is another document"),
        (spec | {kind: [{}]}, "needs `pin` and `content`"),
        (spec | {kind: None}, "needs `exposures` and `contracts`"),
    ]:
        with pytest.raises(ValueError, match=words):
            Server.from_spec(wrong, "spec.json")
    with pytest.raises(InvalidDocument, match="`rig:v1-b` not found"):
        Server.from_spec(spec | {"contracts": []}, "spec.json")


@pytest.mark.parametrize("validates", [False, True])
def test_an_exposure_that_no_launcher_serves_is_a_warning_once_there_are_launchers(validates):
    def found():
        write_index(".")
        results = check_repository(".", Folders(["."]) if validates else None)
        return [(v.rule, v.severity, Path(v.path).name) for v in all_violations(results)]

    add(exposure("idle"))
    assert found() == []
    write(Path("a.json5"), launcher(ROBOT, serve("bench:v1")))
    assert found() == [("exposure-unserved", "warning", "idle_v1.json5")]
    write(Path("b.json5"), launcher(serve("idle: v1")) | {"peppy_schema": "launcher_fragment/v1"})
    assert found() == []


def of_corpus(name, **options):
    hubs = Folders(CORPUS / f"{kind}-hub" for kind in ("nodes", "contracts", "launchers"))
    return resolve_launcher(name, hubs, **options)


@needs_shared
@pytest.mark.parametrize("name", ["python_robot", "rust_robot"])
def test_the_robots_of_the_hub_resolve_but_their_containers_do_not_launch(name):
    assert ids(of_corpus(name).plan) == [
        ["the_right_arm", "the_left_arm", "the_camera"],
        ["the_controller", "video_reconstruction_1"],
        ["the_brain"],
    ]
    assert [v.rule for v in refusals(of_corpus(name, to_launch=True))] == ["cannot-run"] * 2


@needs_shared
@pytest.mark.parametrize(
    ("name", "word", "count"),
    [("split_compute_manipulation", "pairings", 3), ("openarm_v2", "components", 1)],
)
def test_the_other_launchers_of_the_hub_are_refused_by_name(name, word, count):
    errors = [v for v in refusals(of_corpus(name)) if v.severity == "error"]
    assert [v.rule for v in errors] == ["cannot-run"] * count
    assert all(word in v.message and "peppy mcp run --link" in v.hint for v in errors)
