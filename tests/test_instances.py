"""A launcher's instances are held to their nodes, and the nodes to their contracts."""

import copy
import json
import random
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from peppy_validate import Folders, all_violations, resolve_launcher, text_report
from support.documents import REMOVE, array, optional
from support.launchers import (
    PIN,
    ROBOT,
    add,
    container,
    deploy,
    ids,
    instance,
    launcher,
    node,
    planned,
    refusals,
    refused,
    resolve,
    robot,
    serve,
    slot,
    told,
)

pytestmark = pytest.mark.usefixtures("beside_a_robot")


def default(token, value):
    return {"$type": token, "$default": value}


def rules(violations):
    return [violation.rule for violation in violations]


PARAMETERS = {
    "device": "str",
    "video": {"rate": default("u8", 30), "gain": default("f32", 1), "zoom": default("f64", 1.5)},
    "joints": array({"id": "i8", "limit": default("double", 2)}),
}
ARGUMENTS = {"device": "a", "video": {"zoom": 2}, "joints": [{"id": -1}]}


def test_defaults_fill_in_for_each_leaf_and_floats_are_floats():
    add(node("tuned", PARAMETERS))
    [tuned] = planned(deploy("tuned", instance("a", arguments=ARGUMENTS))).instances
    assert json.dumps(tuned.arguments) == json.dumps(
        {
            "device": "a",
            "video": {"rate": 30, "gain": 1.0, "zoom": 2.0},
            "joints": [{"id": -1, "limit": 2.0}],
        }
    )


def test_every_wrong_argument_is_told_once_at_its_line():
    add(node("tuned", PARAMETERS))
    arguments = {"devise": "a", "video": {"rate": 256, "gain": 10**39}, "joints": [{}, 7]}
    assert told(refused(deploy("tuned", instance("a", arguments=arguments)))) == [
        ("argument-unknown", '"devise": "a"'),
        ("argument-type", '"rate": 256'),
        ("argument-type", f'"gain": {10**39}'),
        ("argument-missing", "{}"),
        ("argument-type", "7"),
    ]


@pytest.mark.parametrize(
    ("kind", "value", "rule"),
    [
        ("u8", True, "argument-type"),
        ("u8", 1.0, "argument-type"),
        ("bool", 1, "argument-type"),
        ("string", None, "argument-type"),
        ("f64", 2**1024 - 2**970 - 1, "argument-type"),
        ("f64", 10**400, "not-finite"),
        (array("f32"), [float("nan")], "not-finite"),
        (array("u8", 2), [1], "argument-type"),
        ("bytes", [256], "argument-type"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_that_does_not_fit_its_parameter_is_refused(kind, value, rule):
    add(node("tuned", {"p": kind}))
    assert rules(refused(deploy("tuned", instance("a", arguments={"p": value})))) == [rule]


@pytest.mark.parametrize(
    "kind", [default("u8", 256), default("f32", "a"), default("time", 0), default("bytes", "a")]
)
def test_a_wrong_default_is_told_in_the_node_and_hides_nothing(kind):
    add(node("tuned", {"p": kind, "list": array({"q": kind}), "needed": "u8"}))
    found = refused(deploy("tuned", instance("a", arguments={"list": [{}]})))
    assert rules(found) == ["argument-missing", "invalid-value", "invalid-value"]


@pytest.mark.parametrize(
    ("kind", "rule"),
    [(optional("str"), "unknown-key"), (array("u8") | {"$type": "list"}, "invalid-value")],
)
def test_a_wrong_parameter_is_one_mistake(kind, rule):
    add(node("tuned", {"p": kind}))
    assert rules(refused(deploy("tuned", instance("a", arguments={"p": [1]})))) == [rule]


def test_env_vars_are_kept_unless_they_load_code_or_are_the_daemons():
    [kept] = planned(deploy("robot", instance("a", env_vars={"LOG": "a=b,c"}))).instances
    assert kept.env_vars == {"LOG": "a=b,c"}
    wrong = {"ld_preload": "a", "PEPPY_RUNTIME_CONFIG": "a", "1A": "a", "A": "$(b)"}
    found = refused(deploy("robot", instance("a", env_vars=wrong)))
    assert rules(found) == ["env-var-refused"] * 2 + ["invalid-value"] * 2


def user(cardinality, link):
    add(node("user", contracts=[slot(cardinality=cardinality)]))
    links = {} if link is None else {"rig": link}
    arms = deploy("robot", instance("a"), instance("b"))
    return arms, deploy("user", instance("u", links=links))


@pytest.mark.parametrize(
    ("cardinality", "link", "filled"),
    [
        ("one", "a", ("a",)),
        ("zero_or_one", "b", ("b",)),
        ("zero_or_one", {"vacant": "none fitted"}, ()),
        ("one_or_more", ["b", "a"], ("b", "a")),
        ("zero_or_more", [], ()),
        ("zero_or_more", None, ()),
    ],
)
def test_a_link_in_the_form_of_its_cardinality_fills_the_slot(cardinality, link, filled):
    *_, linked = planned(*user(cardinality, link)).instances
    assert linked.links == {"rig": filled}


@pytest.mark.parametrize(
    ("cardinality", "link", "rule"),
    [
        ("one", ["a"], "link-cardinality"),
        ("one", {"vacant": "none fitted"}, "link-cardinality"),
        ("one", "u", "link-mismatch"),
        ("one", "a/own", "cannot-run"),
        ("zero_or_one", None, "link-missing"),
        ("zero_or_one", {"vacant": " "}, "invalid-value"),
        ("one_or_more", [], "link-cardinality"),
        ("one_or_more", ["a", "a"], "listed-twice"),
        ("zero_or_more", "a", "link-cardinality"),
        ("zero_or_more", ["a", "c"], "unknown-instance"),
        ("many", ["a", "b"], "invalid-value"),
        ("many", None, "invalid-value"),
    ],
)
def test_any_other_link_is_one_mistake(cardinality, link, rule):
    assert rules(refused(*user(cardinality, link))) == [rule]


def test_a_slot_for_a_node_takes_only_instances_of_that_node():
    add(robot("twin"), node("user", nodes=[{"name": "robot", "tag": "v1", "link_id": "r"}]))
    others = (ROBOT, deploy("twin", instance("twin")))
    assert planned(*others, deploy("user", instance("u", links={"r": "arm"})))
    [found] = refused(*others, deploy("user", instance("u", links={"r": "twin"})))
    assert (found.rule, found.hint) == ("link-mismatch", "instances that fit: `arm`")


def test_nothing_links_to_a_server():
    add(node("user", nodes=[{"name": "mcp_bench_v1", "tag": "builtin", "link_id": "s"}]))
    found = refused(ROBOT, serve("bench:v1"), deploy("user", instance("u", links={"s": "server"})))
    assert told(found) == [("link-mismatch", '"s": "server"')]


def test_an_unknown_node_hides_no_unknown_instance_and_causes_nothing_else():
    absent = deploy("absent", instance("arm", arguments={"a": 1}, links={"b": "nobody"}))
    assert rules(refused(absent, serve("bench:v1"))) == ["node-unresolved", "unknown-instance"]


def test_an_instance_id_that_is_given_twice_is_one_mistake():
    add(node("plain"))
    found = refused(deploy("plain", instance("arm")), ROBOT, serve("bench:v1"))
    assert told(found) == [("listed-twice", '"instance_id": "arm"')]


def relays(**links):
    add(robot("relay", contracts=[slot(cardinality="zero_or_more")]))
    return deploy("relay", *(instance(name, links={"rig": to}) for name, to in links.items()))


def test_an_instance_starts_after_what_it_links_to_and_servers_start_last():
    plan = planned(serve("bench:v1"), relays(c=["b", "arm"], b=["arm"], a=["arm"], z=[]), ROBOT)
    assert ids(plan) == [["z", "arm"], ["b", "a"], ["c"], ["server"]]


def test_each_circle_is_told_once():
    found = refused(relays(behind=["a"], a=["b"], b=["free", "a"], free=[], own=["own"]))
    assert [(v.rule, v.message.rpartition(": ")[2]) for v in found] == [
        ("link-cycle", "a -> b -> a"),
        ("link-cycle", "own -> own"),
    ]


def test_a_chain_of_thousands_resolves():
    chain = relays(**{f"i{n}": [f"i{n + 1}"] for n in range(2000)}, i2000=[])
    assert ids(planned(chain)) == [[f"i{n}"] for n in range(2000, -1, -1)]


def test_the_check_stops_after_a_thousand_wrong_links():
    found = refused(relays(a=[f"absent{n}" for n in range(3000)]))
    assert rules(found) == ["unknown-instance"] * 1000 + ["too-many-violations"]


def test_a_misspelt_member_is_neither_left_out_nor_listed_twice():
    written = robot()
    services = written["interfaces"]["services"]["exposes"]
    services[0]["name"] = "set_sped"
    services.insert(0, {"link_id": "own", "name": "stor"})
    written["manifest"]["labels"] = 1
    add(written)
    assert rules(refused(ROBOT)) == ["invalid-value", "unknown-member", "unknown-member"]


def test_a_link_id_that_is_not_declared_is_told_once_for_all_its_members():
    written = robot()
    written["manifest"]["implements"] = [slot("other")]
    add(written)
    assert told(refused(ROBOT)) == [("unknown-slot", '"link_id": "own"')]


def test_a_node_is_held_to_its_pins_and_to_what_it_consumes():
    written = node("user", contracts=[slot(sha256=PIN), slot("old", sha256="0" * 64)])
    consumes = [{"link_id": link_id, "name": "nothing"} for link_id in ("rig", "old", "other")]
    add(written | {"interfaces": {"topics": {"consumes": consumes}}})
    found = refused(ROBOT, deploy("user", instance("u", links={"rig": "arm", "old": "arm"})))
    assert rules(found) == ["pin-mismatch", "unknown-member", "unknown-slot"]


def test_a_name_that_no_folder_can_have_is_refused():
    for length, expected in ((255, []), (256, ["name-too-long"] * 2)):
        name = "n" * (length - len(":v1"))
        Path("long.json5").write_text(json.dumps(node(name)))
        resolved = resolve(launcher(deploy(name, instance("i" * length))))
        assert rules(all_violations(resolved.results)) == expected


def test_a_container_node_resolves_with_a_warning_and_does_not_launch():
    add(container("boxed"))
    written = launcher(deploy("boxed", instance("a")))
    assert ids(resolve(written).plan) == [["a"]]
    [found] = refusals(resolve(written, to_launch=True))
    assert "container" in found.message and "peppy mcp run --link" in found.hint


@pytest.mark.parametrize(
    ("written", "word"),
    [
        (launcher(deploy("paired", instance("a", links={"p": "b/p"}))), "pairings"),
        (launcher(serve("bench:v1"), components=[]), "components"),
        (launcher(ROBOT, framework={}), "framework"),
        (launcher(deploy("robot", instance("a", framework={"restart": 1}))), "restart"),
    ],
)
def test_what_only_peppy_runs_is_refused_by_name(written, word):
    add(node("paired", pairings=[{"link_id": "p", "role": "leader"}]))
    [found] = refusals(resolve(written))
    assert word in found.message and "peppy mcp run --link" in found.hint


def test_a_launch_needs_each_placeholder_in_use_to_be_bound():
    written = launcher(deploy("robot", instance("a", core_node="far")), core_nodes=["idle", "far"])
    assert resolve(written).plan and resolve(written, local=True, to_launch=True).plan
    assert rules(refusals(resolve(written, places={"farr": None}))) == ["unknown-core-node"]
    written["core_nodes"].insert(0, "idle")
    assert told(refusals(resolve(written, to_launch=True))) == [
        ("listed-twice", '"idle"'),
        ("core-node-unplaced", '"far"'),
    ]


@pytest.mark.parametrize(
    ("reference", "rule"),
    [
        ("absent", "launcher-unresolved"),
        ("absent.json5", "unreadable"),
        ("./", "unreadable"),
        ("a\0.json5", "unreadable"),
        ("bench.json5", "wrong-schema"),
    ],
)
def test_a_reference_to_no_launcher_is_a_violation(reference, rule):
    assert rules(refusals(resolve_launcher(reference, Folders(["."])))) == [rule]


def places_in(value, at=()):
    keys = range(len(value)) if isinstance(value, list) else value if type(value) is dict else ()
    for key in keys:
        yield (*at, key)
        yield from places_in(value[key], (*at, key))


def mutated(value, at, new):
    value = copy.deepcopy(value)
    parent = reduce(getitem, at[:-1], value)
    if new is REMOVE:
        del parent[at[-1]]
    else:
        parent[at[-1]] = new
    return value


WRONG = [None, True, -1, 1.5, float("nan"), "", "a b", [], [[]], {}, {"a": {}}]


def rich():
    """A launcher and a node that use every key."""
    contracts = [slot(cardinality="one_or_more", sha256=PIN), slot("b", cardinality="zero_or_one")]
    robots = [{"name": "robot", "tag": "v1", "link_id": "r"}]
    written = node("rich", PARAMETERS, contracts=contracts, nodes=robots)
    written["execution"]["build_cmd"] = ["true"]
    topics = {"emits": [{"name": "own"}], "consumes": [{"link_id": "r", "name": "pose"}]}
    links = {"rig": ["arm"], "b": {"vacant": "no"}, "r": "arm"}
    extras = {"env_vars": {"A": "b"}, "core_node": "far", "framework": {"use_sim_time": True}}
    deployment = {
        "source": {"name": "rich", "tag": "v1"},
        "instances": [instance("a", arguments=ARGUMENTS, links=links, **extras)],
    }
    served = serve("bench:v1", arguments={"port": 1})
    return {
        "launcher": launcher(ROBOT, deployment, served, core_nodes=["far"]),
        "node": written | {"interfaces": {"topics": topics}},
    }


@pytest.mark.parametrize("kind", ["launcher", "node"])
def test_no_mutation_raises_or_gives_a_plan_beside_an_error(kind):
    valid, choose, outcomes = rich(), random.Random(1).choice, set()
    for at in places_in(valid[kind]):
        for new in (REMOVE, choose(WRONG), choose(WRONG)):
            written = valid | {kind: mutated(valid[kind], at, new)}
            Path("rich.json5").write_text(json.dumps(written["node"]))
            resolved = resolve(written["launcher"], local=True, to_launch=True)
            errors = [v for v in all_violations(resolved.results) if v.severity == "error"]
            assert (resolved.plan is None) == bool(errors), (at, new)
            assert text_report(resolved.results) if errors else json.dumps(resolved.plan.to_json())
            outcomes.add(bool(errors))
    assert outcomes == {True, False}
