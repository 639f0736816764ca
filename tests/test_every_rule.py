"""Each rule has a hub that breaks only it, and a hub as near as can be that breaks none."""

import os
import re
from pathlib import Path

import pytest

from peppy_validate import (
    RULES,
    Folders,
    all_violations,
    check_deployment,
    check_paths,
    check_repository,
    resolve_launcher,
    write_index,
)
from support import changes
from support.documents import FIXTURES, INDEX, ROOT, edited, write
from support.hubs import document, swap
from support.launchers import PIN, ROBOT, add, deploy, instance, launcher, node, robot, serve, slot

pytestmark = pytest.mark.usefixtures("in_a_hub")

BENCH = (FIXTURES / "bench.json5").read_text()
TARGETS = BENCH[BENCH.index("targets: {") : BENCH.rindex("}")]
CONTRACT = 'contract: { name: "rig", tag: "v1-b" }'
MOVE = '{ member: "move", tool: "a", description: "A.", operation: "long_running", deadline_ms: 1 }'
WATCHED = MOVE.replace("deadline_ms", "progress_timeout_ms")
DEPTHS = "depth_range: { near: 300, far: 4000 }"
PICTURE = 'picture: { tool: "rig.look", description: "Look." }'
ROLES = 'fields: { data: "pixels", encoding: "format", width: "w", height: "h" }'
IMAGE = BENCH[BENCH.index('image: "jpeg"') : BENCH.index('"downscale"') + len('"downscale"')]
SECRET = '{ name: "secret_topic", message_format: { text: "string" } }'


def edit(name, old, form, failing, passing):
    """Replace `old` in a file with `form`, in which `@` is the failing or the passing text."""

    def run(fails):
        swap(Path(name), old, form.replace("@", failing if fails else passing))
        return check_repository(".", Folders(["."]))

    return run


def exposure(old, *rest):
    return edit("bench.json5", old, *rest)


def contract(old, *rest):
    return edit("rig.json5", old, *rest)


def added(after, failing, passing):
    return exposure(after, f"{after}, @", failing, passing)


def field(failing, passing):
    return contract(SECRET, SECRET.replace('text: "string"', "@"), failing, passing)


def image(form, failing, passing):
    return exposure(IMAGE, f"{ROLES}, {form}", failing, passing)


def restricts(failing, passing):
    """The exposure restricts `speed`."""
    return contract('speed: "i8", ramp', "@, ramp", failing, passing)


def then(check, failing, passing):
    def run(fails):
        (failing if fails else passing)()
        return check()

    return run


def indexed(failing, passing=lambda: None):
    return then(lambda: check_repository("."), failing, passing)


def given(failing, passing):
    def run(fails):
        write(Path("node.json5"), document("node", "a"))
        write(Path("plain.json5"), {})
        Path("empty").mkdir()
        return check_paths(failing if fails else passing, Folders(["."]))

    return run


def served(failing, passing):
    def run(fails):
        write(Path("other_rig.json5"), edited("rig", {"manifest.tag": "v2"}))
        write(Path("b2.json5"), edited("bench", {"manifest.tag": "v2"}))
        write(Path("b3.json5"), edited("bench", {"manifest.tag": "v3", "rig.contract.tag": "v2"}))
        return check_deployment(["bench:v1", failing if fails else passing], Folders(["."]))

    return run


def saved(encoding):
    return lambda: Path("bench.json5").write_text(f"// Café\n{BENCH}", encoding)


def linked(target):
    def link():
        os.renames("rig.json5", target)
        os.symlink(target, "rig.json5")

    return link


def padded(size):
    return lambda: Path("bench.json5").write_text(BENCH.ljust(size))


def nested(depth):
    return "a: {" * depth + 'b: "u8"' + "}" * depth


def fields(count):
    return ",".join(f"f{index}:'u8'" for index in range(count))


def wrote(name, value):
    return lambda: write(Path(name), value)


def pinned(fails):
    for tag, pin in (("v2", PIN), ("v3", PIN[::-1] if fails else PIN)):
        add(edited("bench", {"manifest.tag": tag, "rig.contract.sha256": pin}))
    return check_deployment(["bench:v2", "bench:v3"], Folders(["."]))


def launches(failing, passing, **options):
    def run(fails):
        add(robot(), robot("relay", contracts=[slot()]), node("tuned", {"rate": "u8"}))
        (failing if fails else passing)()
        return resolve_launcher("go", Folders(["."]), to_launch=True, **options).results

    return run


def stack(*deployments, **rest):
    return wrote("go.json5", launcher(*deployments, **rest))


def instances(name, failing, passing):
    """An instance `a` of a node beside the robot, with the failing or the passing keys."""
    return launches(*(stack(ROBOT, deploy(name, instance("a") | k)) for k in (failing, passing)))


def links(failing, passing="arm"):
    return instances("relay", {"links": {"rig": failing}}, {"links": {"rig": passing}})


def arguments(failing):
    return instances("tuned", {"arguments": failing}, {"arguments": {"rate": 255}})


def servers(failing, passing):
    """A second server, of these exposures and on this port."""

    def second(exposures, port):
        other = serve(*exposures, instance_id="other", arguments={"port": port})
        return lambda: (
            add(edited("bench", {"manifest.tag": "v2"})),
            stack(ROBOT, serve("bench:v1"), other)(),
        )

    return launches(second(*failing), second(*passing))


def placed(failing, passing):
    tuned = instance("a", arguments={"rate": 1}, core_node="far")
    far = stack(deploy("tuned", tuned), core_nodes=["far"])
    return lambda fails: launches(far, far, places=failing if fails else passing)(fails)


def serving(value):
    return lambda: (write(Path("go.json5"), value), write_index("."))


LAUNCHER = launcher(serve("bench:v1"))
CAP = "}, max_result_bytes: 9, on_oversize:"

CASES = {
    "unreadable": given(["absent.json5"], ["bench.json5"]),
    "encoding": indexed(saved("cp1252"), saved("utf-8-sig")),
    "document-too-large": indexed(padded(4 * 2**20 + 1), padded(4 * 2**20)),
    "document-too-deep": field(nested(28), nested(27)),
    "syntax": exposure("5000", "@", "05000", "0x5000"),
    "repeated-key": exposure("title:", "@ title:", 'title: "A",', '/* title: "A", */'),
    "not-finite": exposure("0.5", "@", "Infinity", "1e300"),
    "wrong-schema": given(["plain.json5"], [INDEX]),
    "unknown-key": added("deadline_ms: 60000", "sensitive: true", "safety_sensitive: true"),
    "missing-key": exposure('title: "Test bench", instructions', "@", "instructions", "title"),
    "invalid-value": exposure("5000", "@", "0", "1"),
    "too-many-violations": exposure('["test"]', "[@]", "0," * 1001, '"",' * 1001),
    "member-declared-twice": contract('"secret_topic"', "@", '"tick"', '"store"'),
    "optional-scalar": field(*(f'a: {{ $type: "{t}", $optional: true }}' for t in ("u8", "time"))),
    "optional-nested": field("a: { b: { $optional: true } }", "a: { b: { $optional: false } }"),
    "array-of-arrays": field(
        'a: { $type: "array", $items: { $type: "array", $items: "u8" } }',
        'a: { $type: "array", $items: { b: { $type: "array", $items: "u8" } } }',
    ),
    "description-on-items": field(
        'a: { $type: "array", $items: { $type: "u8", $description: "A." } }',
        'a: { $type: "array", $items: { $type: "u8" }, $description: "A." }',
    ),
    "enum-not-string": field(*(f'a: {{ $type: "{t}", $enum: ["b"] }}' for t in ("u8", "str"))),
    "too-many-fields": field(fields(65536), fields(65535)),
    "not-supported": exposure("contract:", "@:", "daemon", "contract"),
    "no-targets": exposure(TARGETS, "targets: {@}", "", f"a: {{ {CONTRACT}, actions: [{MOVE}] }}"),
    "empty-target": exposure(
        TARGETS, f"targets: {{ a: {{ {CONTRACT}, actions: [@] }} }}", "", MOVE
    ),
    "member-selected-twice": exposure('"store"', "@", '"report"', '"secret_service"'),
    "public-name-claimed-twice": exposure('"rig.go"', "@", '"rig.view"', '"rig.View"'),
    "quality-on-raw": image(f'quality: 9, image: @ {CAP} "reject"', '"raw"', '"jpeg"'),
    "depth-range-without-jpeg": image(f'{DEPTHS}, image: @ {CAP} "reject"', '"png16"', '"jpeg"'),
    "depth-range-empty": added('image: "jpeg"', DEPTHS.replace("300", "4000"), DEPTHS),
    "picture-without-jpeg": image(f'image: @ {CAP} "reject", {PICTURE}', '"png16"', '"jpeg"'),
    "on-oversize-without-limit": exposure("max_result_bytes: 21,", "@", "", "max_result_bytes: 1,"),
    "downscale-without-jpeg": image(f'image: "raw" {CAP} @', '"downscale"', '"reject"'),
    "restrict-without-bound": exposure("max: 2.5", "@", "", "min: 0"),
    "restrict-min-above-max": exposure("min: -10", "min: @", "11", "10"),
    "progress-timeout-with-deadline": exposure(
        "deadline_ms: 60000", "progress_timeout_ms: 1@", ", deadline_ms: 1", ""
    ),
    "progress-timeout-with-confirmation": exposure(
        "deadline_ms: 60000", "progress_timeout_ms: 1, confirmation_required: @", "true", "false"
    ),
    "unportable-name": exposure('"rig.go"', "@", '"rig_view"', '"rig-view"'),
    "contract-unresolved": exposure('"v1-b"', "@", '"v1-B"', "'v1-b'"),
    "pin-mismatch": added('tag: "v1-b"', f'sha256: "{PIN[::-1]}"', f'sha256: "{PIN.upper()}"'),
    "unknown-member": exposure('"store"', "@", '"secret"', '"secret_service"'),
    "wrong-member-kind": exposure('"store"', "@", '"secret_action"', '"secret_service"'),
    "unaddressable-member": then(
        lambda: check_paths(["."]),
        lambda: [swap(Path(f"{n}.json5"), '"store"', '"a/b"') for n in ("rig", "bench")],
        lambda: [swap(Path(f"{n}.json5"), '"store"', '"a b"') for n in ("rig", "bench")],
    ),
    "unconvertible-format": contract("blob:", "@:", "instance_id", "instance"),
    "representation-without-format": added(
        '"rig.tick"', f'representation: {{ image: "raw", {ROLES} }}', "max_result_bytes: 2"
    ),
    "image-field-missing": contract('w: "u16"', "@", 'size: { w: "u16" }', 'w: { $type: "u16" }'),
    "image-field-optional": contract('"str"', '{ $type: "str", $optional: @ }', "true", "false"),
    "image-field-type": contract('"u16"', "@", '"i16"', '"u8"'),
    "depth-range-unit": exposure(
        'image: "jpeg"', 'image: "jpeg", depth_range: { near: 0.3, far: @ }', "99", "100"
    ),
    "size-policy-missing": contract('x: "f64"', "x: @", '"string"', '"u64"'),
    "size-policy-unneeded": contract('{ text: "string" }', "{ text: @ }", '"u8"', '"bytes"'),
    "size-limit-too-small": added('"rig.speed"', "max_result_bytes: 13", "max_result_bytes: 14"),
    "restrict-unknown-field": restricts('pace: "i8"', 'pace: "i8", speed: "i8"'),
    "restrict-not-numeric": restricts('speed: "bool"', 'speed: "f32"'),
    "restrict-64-bit": restricts('speed: "i64"', 'speed: "i32"'),
    "restrict-bound": exposure("min: -10", "min: @", "-129", "-128"),
    "progress-timeout-without-feedback": exposure(
        TARGETS,
        f"targets: {{ a: {{ {CONTRACT}, actions: [@] }} }}",
        WATCHED.replace("move", "grip"),
        WATCHED,
    ),
    "exposure-unresolved": served("bench:v9", "bench:v2"),
    "exposure-listed-twice": served("bench.json5", "b2.json5"),
    "target-clash": served("bench:v3", "bench:v2"),
    "pin-clash": pinned,
    "launcher-unresolved": launches(wrote("gone.json5", launcher(ROBOT)), stack(ROBOT)),
    "node-unresolved": launches(stack(deploy("robt", instance("arm"))), stack(ROBOT)),
    "forms-mixed": launches(
        stack(ROBOT, serve() | {"source": {"exposures": ["bench:v1"], "tag": "v1"}}),
        stack(ROBOT | {"source": {"name": "robot", "tag": "v1"}}),
    ),
    "listed-twice": instances("robot", instance("arm"), instance("Arm")),
    "deployment-repeated": servers((["bench:v1"], 1), (["bench:v1", "bench:v2"], 1)),
    "name-too-long": instances("robot", instance("a" * 256), instance("a" * 255)),
    "cannot-run": instances("robot", {"framework": {"clock": "a"}}, {"framework": {}}),
    "nothing-to-launch": launches(stack(deploy("robot")), stack(ROBOT)),
    "member-not-implemented": launches(
        lambda: (stack(ROBOT)(), swap(Path("rig.json5"), '"tick" }', '"tick" }, { name: "a" }')),
        stack(ROBOT),
    ),
    "argument-unknown": arguments({"rate": 1, "size": 1}),
    "argument-missing": arguments({}),
    "argument-type": arguments({"rate": 256}),
    "env-var-refused": instances("robot", {"env_vars": {"Env": ""}}, {"env_vars": {"ENVY": ""}}),
    "unknown-slot": instances("robot", {"links": {"own": "arm"}}, {"links": {}}),
    "link-missing": instances("relay", {}, {"links": {"rig": "arm"}}),
    "link-cardinality": links(["arm"]),
    "unknown-instance": links("Arm"),
    "link-mismatch": launches(
        stack(deploy("tuned", instance("arm", arguments={"rate": 1})), serve("bench:v1")),
        stack(ROBOT, serve("bench:v1")),
    ),
    "link-cycle": links("a"),
    "port-shared": servers((["bench:v2"], 8900), (["bench:v2"], 8901)),
    "unknown-core-node": instances("robot", {"core_node": "far"}, {}),
    "core-node-unplaced": placed({}, {"far": None}),
    "not-shippable": placed({"far": "cn-2"}, {"far": None}),
    "nothing-to-check": given(["empty"], ["empty", "rig.json5"]),
    "not-checked": given(["node.json5", "rig.json5"], ["."]),
    "unknown-schema": indexed(
        wrote("a.json5", {"peppy_schema": "mcp_exposure/v2"}),
        wrote("a.json5", {"peppy_schema": "launcher_fragment/v1"}),
    ),
    "identity-claimed-twice": indexed(
        wrote("z.json5", edited("rig", {})), wrote(".z.json5", edited("rig", {}))
    ),
    "file-name": indexed(wrote("my launcher.json5", LAUNCHER), wrote("my launcher.txt", LAUNCHER)),
    "link-leaves-repository": indexed(linked("../rig.json5"), linked(".store/rig.json5")),
    "index-absent": indexed(lambda: os.remove(INDEX)),
    "index-unlisted": indexed(wrote("a.json5", LAUNCHER), wrote("target/a.json5", LAUNCHER)),
    "index-missing": indexed(lambda: os.remove("rig.json5")),
    "index-moved": indexed(lambda: os.renames("rig.json5", "a/rig.json5")),
    "index-mismatch": edit("bench.json5", '"v1"', "@", '"v2"', "'v1'"),
    "exposure-unserved": indexed(serving(launcher()), serving(LAUNCHER)),
}

# What a case finds first: of two different pins, one cannot be the contract's hash.
BEFORE = {"too-many-violations": ["invalid-value"] * 1000, "pin-clash": ["pin-mismatch"]}


@pytest.mark.parametrize("rule", CASES)
def test_failing(rule):
    found = [violation.rule for violation in all_violations(CASES[rule](fails=True))]
    assert found == [*BEFORE.get(rule, ()), rule]


@pytest.mark.parametrize("rule", CASES)
def test_passing(rule):
    assert all_violations(CASES[rule](fails=False)) == []


def test_the_cases_the_code_and_the_page_have_the_same_rules():
    page = (ROOT / "docs/rules.md").read_text()
    assert re.findall(r"^\| `(.*?)` \| (.*) \|$", page, re.MULTILINE) == list(RULES.items())
    assert CASES.keys() | changes.RULES == RULES.keys()

    made = r'(?:Change|Finding|Violation|violation|Json5Error|_refusal)\(\s*|rule=|"x-rule": '
    files = [*ROOT.glob("packages/*/src/*/*.py"), *ROOT.glob("packages/*/src/*/schemas/*")]
    in_code = {r for file in files for r in re.findall(rf'(?:{made})"([\w-]+)"', file.read_text())}
    assert in_code == RULES.keys()
