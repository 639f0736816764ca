"""What parsing and validation refuse. Each case lists every violation that it gives."""

import hashlib
import shutil

import pytest

from peppy_validate import Folders, check_deployment, check_exposure, text_report
from support.documents import FIXTURES, REMOVE, array, check, edited, optional, write

VIEW, POSE, NOTE, TICK = (f"rig.topics.{index}" for index in (0, 1, 2, 4))
SPEED, KEEP, STATUS = (f"rig.services.{index}" for index in range(3))
GO = "rig.actions.0"
IMAGE = f"{VIEW}.representation"
FRAME = "interfaces.topics.0.message_format"
REQUEST = "interfaces.services.0.request_message_format"
ROLES = {"data": "pixels", "encoding": "format", "width": "w", "height": "h"}
RIG_ONLY = {"contract": {"name": "rig", "tag": "v1-b"}}


def assert_refused(checked, rule, words):
    assert [violation.rule for violation in checked.violations] == [rule]
    assert words in str(checked.violations[0])
    assert checked.catalog is None


@pytest.mark.parametrize(
    ("edits", "rule", "words"),
    [
        ({"targets": {}}, "no-targets", "at least one target"),
        ({"targets.rig": RIG_ONLY}, "empty-target", "`targets.rig` selects no members"),
        ({"targets.rig": RIG_ONLY | {"topics": []}}, "empty-target", "selects no members"),
        ({f"{KEEP}.tool": "rig.speed"}, "public-name-claimed-twice", "`rig.speed`"),
        ({f"{GO}.tool": "rig.pose"}, "public-name-claimed-twice", "`targets.rig.topics[1]`"),
        ({f"{KEEP}.member": "set_speed"}, "member-selected-twice", "service member `set_speed`"),
        ({"server.title": " \t"}, "invalid-value", "`server.title` must be text that is not blank"),
        ({"server.instructions": ""}, "invalid-value", "not blank"),
        ({f"{GO}.description": "\n"}, "invalid-value", "not blank"),
        ({f"{SPEED}.deadline_ms": 0}, "invalid-value", "from 1 to 2^64-1, not 0"),
        ({f"{GO}.deadline_ms": 0}, "invalid-value", "from 1"),
        ({f"{GO}.deadline_ms": 2**64}, "invalid-value", "2^64-1"),
        ({f"{GO}.deadline_ms": 5.0}, "invalid-value", "an integer"),
        ({f"{GO}.deadline_ms": True}, "invalid-value", "an integer"),
        ({f"{POSE}.freshness.max_age_ms": 0}, "invalid-value", "from 1"),
        ({f"{POSE}.update.max_hz": 0}, "invalid-value", "above 0"),
        ({f"{POSE}.update.max_hz": -1}, "invalid-value", "above 0"),
        ({f"{POSE}.update.max_hz": float("inf")}, "not-finite", "Infinity"),
        ({f"{POSE}.freshness": REMOVE}, "missing-key", "needs `freshness`"),
        ({f"{POSE}.update": REMOVE}, "missing-key", "needs `update`"),
        ({f"{SPEED}.operation": REMOVE}, "missing-key", "needs `operation`"),
        ({f"{SPEED}.deadline_ms": REMOVE}, "missing-key", "needs `deadline_ms`"),
        ({f"{GO}.operation": REMOVE}, "missing-key", "needs `operation`"),
        ({f"{GO}.deadline_ms": REMOVE}, "missing-key", "needs `deadline_ms`"),
        ({f"{IMAGE}.fields.height": REMOVE}, "missing-key", "needs `height`"),
        ({f"{SPEED}.operation": "long_running"}, "invalid-value", "`read_only` or `mutating`"),
        ({f"{GO}.operation": "mutating"}, "invalid-value", "must be `long_running`"),
        ({f"{IMAGE}.image": "png"}, "invalid-value", "`jpeg`, `png16` or `raw`"),
        ({f"{IMAGE}.quality": 101}, "invalid-value", "1 to 100"),
        (
            {f"{IMAGE}.image": "raw", f"{IMAGE}.quality": 80, f"{VIEW}.on_oversize": "reject"},
            "quality-on-raw",
            "only to `jpeg`",
        ),
        ({f"{NOTE}.max_result_bytes": REMOVE}, "on-oversize-without-limit", "max_result_bytes"),
        ({f"{NOTE}.on_oversize": "downscale"}, "downscale-without-jpeg", "`jpeg`"),
        ({f"{IMAGE}.image": "raw"}, "downscale-without-jpeg", "`jpeg`"),
        ({f"{SPEED}.restrict.speed": {}}, "restrict-without-bound", "`min`, `max` or both"),
        ({f"{SPEED}.restrict.speed.min": 11}, "restrict-min-above-max", "11 above `max` 10"),
        ({f"{SPEED}.restrict.speed": {"min": True, "max": 0}}, "invalid-value", "a number"),
        ({"server.title": "\x85"}, "invalid-value", "not blank"),
        ({f"{GO}.restrict": {}}, "unknown-key", "`restrict`"),
        ({f"{GO}.max_result_bytes": 9}, "unknown-key", "`max_result_bytes`"),
        ({"server.titel": "a", "server.title": REMOVE}, "unknown-key", "did you mean `title`?"),
        ({f"{GO}.member": "move "}, "invalid-value", "white space"),
        ({"manifest.name": "a/b"}, "invalid-value", "`manifest.name`"),
        ({"manifest.tag": "v1.2"}, "invalid-value", "`manifest.tag`"),
        ({"manifest.tag": "v1\n"}, "invalid-value", "`manifest.tag`"),
        ({"rig.contract.sha256": "abc"}, "invalid-value", "64 hexadecimal digits"),
        *(
            ({f"{GO}.tool": name}, "invalid-value", "1 to 128")
            for name in ("", "a" * 129, ".a", "a.", "a..b", "a b", "é", "a/b", "a\n")
        ),
    ],
)
def test_parsing_refuses(edits, rule, words):
    assert_refused(check(edits), rule, words)


@pytest.mark.parametrize(
    ("edits", "contract_edits", "rule", "words"),
    [
        (
            {f"{KEEP}.member": "stor"},
            {},
            "unknown-member",
            "target `rig` selects service member `stor`, but contract `rig:v1-b` declares no such "
            "service (declared services: `set_speed`, `store`, `report`, `secret_service`); "
            "did you mean `store`?",
        ),
        ({f"{KEEP}.member": "move"}, {}, "wrong-member-kind", "under `actions`"),
        ({f"{GO}.member": "pose"}, {}, "wrong-member-kind", "under `topics`"),
        ({f"{TICK}.member": "store"}, {}, "wrong-member-kind", "under `services`"),
        ({}, {f"{FRAME}.a": {"instance_id": "u8"}}, "unconvertible-format", "`a.instance_id`"),
        ({}, {f"{REQUEST}.a": array("string", 2)}, "unconvertible-format", "`$length`"),
        ({}, {f"{REQUEST}.a": array({"b": "u8"}, 2)}, "unconvertible-format", "`$length`"),
        (
            {},
            {"interfaces.actions.1.goal_service.response_message_format.a": array("time", 1)},
            "unconvertible-format",
            "goal response",
        ),
        (
            {f"{KEEP}.member": "**"},
            {"interfaces.services.1.name": "**"},
            "unaddressable-member",
            "`**`",
        ),
        ({f"{IMAGE}.fields.data": "pixel"}, {}, "image-field-missing", "did you mean `pixels`?"),
        ({}, {f"{FRAME}.pixels": optional("bytes")}, "image-field-optional", "`pixels`"),
        ({}, {f"{FRAME}.pixels": array("u16")}, "image-field-type", "an array of `u8`"),
        ({}, {f"{FRAME}.format": "u8"}, "image-field-type", "not `string`"),
        ({}, {f"{FRAME}.w": "i32"}, "image-field-type", "`width` from `w`, which is `i32`"),
        ({}, {f"{FRAME}.h": "u64"}, "image-field-type", "`height`"),
        (
            {f"{TICK}.representation": {"image": "raw", "fields": ROLES}},
            {},
            "representation-without-format",
            "`tick`",
        ),
        ({f"{SPEED}.restrict.speed.min": -200}, {}, "restrict-bound", "from -128 to 127"),
        ({f"{SPEED}.restrict.speed.max": 128}, {}, "restrict-bound", "`max` 128"),
        ({f"{SPEED}.restrict.speed.max": 1.5}, {}, "restrict-bound", "does not fit `i8`"),
        ({f"{SPEED}.restrict.sped": {"min": 0}}, {}, "restrict-unknown-field", "`speed`?"),
        ({f"{STATUS}.restrict": {"level": {"min": 0}}}, {}, "restrict-unknown-field", "`level`"),
        ({}, {f"{REQUEST}.speed": "string"}, "restrict-not-numeric", "`string`"),
        ({}, {f"{REQUEST}.speed": "bool"}, "restrict-not-numeric", "`bool`"),
        ({}, {f"{REQUEST}.speed": array("i8")}, "restrict-not-numeric", "an array"),
        ({}, {f"{REQUEST}.speed": "u64"}, "restrict-64-bit", "decimal string"),
        ({}, {f"{REQUEST}.speed": "i64"}, "restrict-64-bit", "decimal string"),
        ({f"{POSE}.max_result_bytes": 79}, {}, "size-limit-too-small", "80 bytes"),
        ({f"{SPEED}.max_result_bytes": 13}, {}, "size-limit-too-small", "14 bytes"),
        ({f"{NOTE}.on_oversize": REMOVE}, {}, "size-policy-missing", "no static maximum"),
        (
            {f"{NOTE}.on_oversize": REMOVE, f"{NOTE}.max_result_bytes": REMOVE},
            {},
            "size-policy-missing",
            "set both",
        ),
        (
            {f"{POSE}.max_result_bytes": 80, f"{POSE}.on_oversize": "reject"},
            {},
            "size-policy-unneeded",
            "remove it",
        ),
        (
            {"rig.contract.sha256": "0" * 64, f"{GO}.member": "hidden by the pin"},
            {},
            "pin-mismatch",
            "0" * 64,
        ),
        ({"rig.contract.tag": "v2"}, {}, "contract-unresolved", "`rig:v2` not found"),
    ],
)
def test_validation_refuses(edits, contract_edits, rule, words):
    assert_refused(check(edits, contract_edits), rule, words)


@pytest.mark.parametrize(
    ("edits", "rule", "words"),
    [
        ({FRAME: {}}, "invalid-value", "at least one field"),
        ({f"{FRAME}.a": "strng"}, "invalid-value", "did you mean `string`?"),
        ({f"{FRAME}.a": {"$type": "u128"}}, "invalid-value", "`u64`"),
        ({f"{FRAME}.a": optional("u8")}, "optional-scalar", "number or `bool`"),
        ({f"{FRAME}.a": optional("bool")}, "optional-scalar", "number or `bool`"),
        ({f"{FRAME}.a": {"b": optional("string")}}, "optional-nested", "top-level"),
        ({f"{FRAME}.a": array(optional("string"))}, "optional-nested", "top-level"),
        ({f"{FRAME}.a": array(array("u8"))}, "array-of-arrays", "cannot be an array"),
        ({f"{FRAME}.a": array("u8", -1)}, "invalid-value", "from 0 to"),
        ({f"{FRAME}.a": array("u8", 2**29)}, "invalid-value", "2^29-1"),
        ({f"{FRAME}.a": {"$type": "aray", "$items": "u8"}}, "invalid-value", "mean `array`?"),
        ({f"{FRAME}.a": {"$type": "array"}}, "missing-key", "`$items`"),
        ({f"{FRAME}.a": {"$type": "u8", "$length": 1}}, "unknown-key", "`$length`"),
        ({f"{FRAME}.a": {"$type": "u8", "$default": 1}}, "unknown-key", "`$default`"),
        ({"interfaces.topics.0.qos_profile": "fast"}, "invalid-value", "`sensor_data`"),
        ({"interfaces.topics.5.name": "pose"}, "member-declared-twice", "topic `pose`"),
        ({"interfaces.actions.0.feedback_topic": {}}, "missing-key", "`message_format`"),
    ],
)
def test_a_broken_contract_is_reported_in_its_own_file(edits, rule, words):
    checked = check({}, edits)
    assert_refused(checked, rule, words)
    assert checked.violations[0].path.endswith("rig.json5")


@pytest.mark.parametrize(
    ("edits", "contract_edits"),
    [
        ({f"{POSE}.max_result_bytes": 80, f"{SPEED}.max_result_bytes": 14}, {}),
        ({f"{SPEED}.restrict": {"speed": {"min": 127, "max": 127}, "ramp": {"min": -1e300}}}, {}),
        ({f"{GO}.tool": "A-9_." + "z" * 59, "server.instructions": REMOVE}, {}),
        ({f"{IMAGE}.image": "raw", f"{VIEW}.on_oversize": "reject"}, {}),
        ({}, {f"{FRAME}.pixels": array({"$type": "u8"}), f"{FRAME}.w": "u8"}),
        ({}, {"interfaces.topics.5.message_format.instance_id": "u8"}),  # Not selected.
        ({f"{GO}.member": "store"}, {"interfaces.actions.0.name": "store"}),  # Another kind.
    ],
)
def test_accepted(edits, contract_edits):
    assert check(edits, contract_edits).violations == ()


def test_the_keys_of_newer_contracts_load_and_only_field_descriptions_are_published():
    notes = {"description": "Prose.", "marks": ["moves_robot"], "failure_kinds": ["jammed"]}
    edits = {
        "manifest.description": ["One.", "Two."],
        "failure_kinds": {"jammed": "It is stuck."},
        "interfaces.topics.0.retention": {"latest": 3},
        f"{FRAME}.format": {"$type": "string", "$enum": ["rgb8"], "$marks": ["a"]},
        **{
            f"interfaces.{s}s.0.{k}": v
            for s in ("topic", "service", "action")
            for k, v in notes.items()
        },
    }
    plain, newer = (check({}, each).catalog.to_json() | {"contracts": 0} for each in ({}, edits))
    assert plain == newer

    described = {
        f"{REQUEST}.speed": {"$type": "i8", "$description": "In mm/s."},
        f"{REQUEST}.via": array({"at": {"$description": "Where."}}) | {"$description": "A path."},
    }
    fields = check({}, described).catalog.to_json()["tools"][0]["input_schema"]["properties"]
    assert (fields["speed"]["description"], fields["speed"]["maximum"]) == ("In mm/s.", 10)
    assert fields["via"]["description"] == "A path."
    assert fields["via"]["items"]["properties"]["at"]["description"] == "Where."


def test_action_flags_default_to_false():
    task = check().catalog.to_json()["tasks"][0]
    assert (task["safety_sensitive"], task["confirmation_required"]) == (False, False)


def test_a_flood_of_violations_is_cut_and_says_so():
    violations = check({"targets": {"a" * 100_000: RIG_ONLY | {"topics": [{}] * 9000}}}).violations
    assert (len(violations), violations[-1].rule) == (1001, "too-many-violations")
    assert len(violations[0].message) < 5000


def test_a_contract_without_an_identity_is_pointed_out():
    assert_refused(check({}, {"manifest.tag": REMOVE}), "missing-key", "rig.json5:3:15")


def test_a_target_name_follows_the_rules_of_a_node_name():
    target = edited("bench", {})["targets"]["rig"]
    assert_refused(check({"targets": {"my rig": target}}), "invalid-value", "a key of `targets`")


def test_public_names_are_one_namespace_across_targets():
    other = RIG_ONLY | {"actions": edited("bench", {})["targets"]["rig"]["actions"][:1]}
    assert_refused(check({"targets.other": other}), "public-name-claimed-twice", "`rig.go`")


def test_a_pin_is_the_hash_of_the_exact_bytes(tmp_path):
    contract = shutil.copy(FIXTURES / "rig.json5", tmp_path)
    pin = hashlib.sha256((FIXTURES / "rig.json5").read_bytes()).hexdigest()
    exposure = write(tmp_path / "e.json5", edited("bench", {"rig.contract.sha256": pin.upper()}))
    assert check_exposure(exposure, Folders([tmp_path])).violations == ()

    with open(contract, "a") as file:
        file.write("\n")
    resolved = hashlib.sha256((tmp_path / "rig.json5").read_bytes()).hexdigest()
    [violation] = check_exposure(exposure, Folders([tmp_path])).violations
    assert pin in violation.message and resolved in violation.message


def test_the_first_folder_wins_and_one_folder_must_be_unambiguous(tmp_path):
    write(tmp_path / "a/rig.json5", edited("rig", {"manifest.labels": ["mine"]}))
    write(tmp_path / ".hidden/rig.json5", edited("rig", {}))
    write(tmp_path / "node_modules/rig.json5", edited("rig", {}))
    assert Folders([tmp_path, FIXTURES]).contract("rig:v1-b").labels == ("mine",)
    assert Folders([FIXTURES, tmp_path]).contract("rig:v1-b").labels == ()

    write(tmp_path / "b/rig.json5", edited("rig", {}))
    checked = check_exposure(FIXTURES / "bench.json5", Folders([tmp_path]))
    assert_refused(checked, "identity-claimed-twice", f"a/rig.json5 and {tmp_path}/b/rig.json5")


def test_a_contract_with_a_syntax_error_is_pointed_out(tmp_path):
    (tmp_path / "rig.json5").write_text("{\n  peppy_schema 'contract/v1' }")
    checked = check_exposure(FIXTURES / "bench.json5", Folders([tmp_path]))
    assert_refused(checked, "contract-unresolved", "rig.json5:2:16: not valid JSON5")


def test_exposures_served_together_must_agree(tmp_path):
    write(tmp_path / "rig2.json5", edited("rig", {"manifest.tag": "v2"}))
    write(tmp_path / "same.json5", edited("bench", {"manifest.tag": "v2"}))
    write(tmp_path / "b.json5", edited("bench", {"manifest.tag": "v3", "rig.contract.tag": "v2"}))
    references = ["bench:v1", "bench:v2", "bench:v3", "bench:v1"]
    results = check_deployment(references, Folders([FIXTURES, tmp_path]))
    assert [bool(checked.catalog) for checked in results] == [True, True, False, False]
    words = "`rig:v2` in `bench:v3` but `rig:v1-b` in `bench:v1`"
    assert_refused(results[2], "target-clash", words)
    assert_refused(results[3], "exposure-listed-twice", "`bench:v1`")
    assert text_report(results).startswith("2 exposures do not validate:\n  - mcp_exposure `bench")
