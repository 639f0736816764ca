"""Each kind of change to `bench` or its contract, with what it is called in each direction."""

from typing import NamedTuple

from support.documents import REMOVE, array, edited, optional

VIEW, POSE, NOTE = (f"rig.topics.{index}" for index in range(3))
SPEED, KEEP, STATUS = (f"rig.services.{index}" for index in range(3))
GO, CLOSE = "rig.actions.0", "rig.actions.1"
IMAGE = f"{VIEW}.representation"
FRAME, WHERE = (f"interfaces.topics.{index}.message_format" for index in range(2))
SET, STORE = (f"interfaces.services.{index}.request_message_format" for index in range(2))
REPORT = "interfaces.services.2.response_message_format"
MOVE = "interfaces.actions.0"
GOAL = f"{MOVE}.goal_service.request_message_format"

RIG = edited("bench", {})["targets"]["rig"]
RECORD = {"tool": "calls", "description": "Recent calls.", "keep": 5}
PICTURE = {"tool": "rig.look", "description": "Look."}
WATCHED = {f"{GO}.deadline_ms": REMOVE, f"{GO}.progress_timeout_ms": 500}
DEPTHS = {f"{IMAGE}.depth_range": {"near": 300, "far": 4000}}
SECOND = {"contract": RIG["contract"], "actions": [RIG["actions"][0] | {"tool": "other.go"}]}


class Case(NamedTuple):
    """An edit whose path starts with `interfaces` is one of the contract."""

    edits: dict
    forward: str
    backward: str
    base: dict = {}  # noqa: RUF012
    exact: bool = False
    """Whether a saved catalog does not show it."""


NEW = "widens-new-name", "breaks-removed-name"
LOOSER = "widens-policy", "breaks-policy"
WIDER = "widens-input", "breaks-input"
TYPE = "breaks-type", "breaks-type"
TEXT = "harmless-text", "harmless-text"
REBOUND = "widens-rebound-name", "widens-rebound-name"
SHOWN = "widens-output", "breaks-output"
FORM = "breaks-representation", "breaks-representation"


def both(rules):
    return rules, rules


CASES = {
    "a topic": Case({"rig.topics": RIG["topics"]}, *NEW, {"rig.topics.4": REMOVE}),
    "a service": Case({"rig.services": RIG["services"]}, *NEW, {KEEP: REMOVE}),
    "an action": Case({"rig.actions": RIG["actions"]}, *NEW, {CLOSE: REMOVE}),
    "a target": Case({"targets.other": SECOND}, *NEW),
    "a picture tool": Case({f"{VIEW}.picture": PICTURE}, *NEW),
    "a call record": Case({"call_record": RECORD}, *NEW),
    "a rename": Case({f"{POSE}.resource": "rig.at"}, *both("breaks-removed-name")),
    "a rename that hides more": Case(
        {f"{CLOSE}.tool": "rig.shut", f"{CLOSE}.confirmation_required": False},
        "breaks-removed-name widens-confirmation",
        "breaks-removed-name breaks-confirmation",
    ),
    "a service becomes an action": Case(
        {KEEP: REMOVE, "targets.other": SECOND, "targets.other.actions.0.tool": "rig.keep"},
        *both("widens-new-name breaks-removed-name"),
    ),
    "a name that clashes": Case(
        {f"{GO}.tool": "rig_close"},
        "breaks-removed-name breaks-tools-profile",
        "breaks-removed-name",
    ),
    "another member": Case({f"{NOTE}.member": "secret_topic"}, *REBOUND),
    "another target": Case(
        {"rig.actions": [], "targets.other": SECOND | {"actions": RIG["actions"][:1]}},
        *REBOUND,
        {CLOSE: REMOVE},
    ),
    "another tag": Case({"manifest.tag": "v2"}, *both("breaks-endpoint")),
    "another name": Case({"manifest.name": "desk"}, *both("breaks-endpoint")),
    "operation": Case({f"{STATUS}.operation": "mutating"}, *both("widens-operation")),
    "confirmation": Case(
        {f"{CLOSE}.confirmation_required": REMOVE}, "widens-confirmation", "breaks-confirmation"
    ),
    "safety": Case({f"{CLOSE}.safety_sensitive": False}, "widens-safety-flag", "harmless-policy"),
    "a maximum": Case({f"{SPEED}.restrict.speed.max": 11}, *WIDER),
    "a minimum": Case({f"{SPEED}.restrict.speed.min": -11}, *WIDER),
    "a bound on a float": Case({f"{SPEED}.restrict.ramp": REMOVE}, *WIDER),
    "a bound of zero": Case(
        {f"{SPEED}.restrict.ramp.min": REMOVE}, *WIDER, {f"{SPEED}.restrict.ramp.min": 0}
    ),
    "a shifted range": Case(
        {f"{SPEED}.restrict.speed": {"min": 0, "max": 20}}, *both("widens-input breaks-input")
    ),
    "age": Case({f"{POSE}.freshness.max_age_ms": 2001}, *LOOSER),
    "rate": Case({f"{POSE}.update.max_hz": 30}, "widens-policy", "harmless-policy"),
    "a rate that lets reads go stale": Case({"rig.topics.3.update.max_hz": 2}, *LOOSER),
    "a topic's cap": Case({f"{NOTE}.max_result_bytes": 22}, *LOOSER),
    "a service's cap": Case({f"{STATUS}.max_result_bytes": REMOVE}, *LOOSER),
    "a cap that is never reached": Case(
        {f"{POSE}.max_result_bytes": 500}, *both("harmless-policy")
    ),
    "oversize": Case(
        {f"{VIEW}.on_oversize": "downscale"}, *LOOSER, {f"{VIEW}.on_oversize": "reject"}
    ),
    "a mutating deadline": Case({f"{SPEED}.deadline_ms": 6000}, *LOOSER),
    "a reading deadline": Case({f"{STATUS}.deadline_ms": 6000}, "harmless-policy", "breaks-policy"),
    "a goal's deadline": Case({f"{GO}.deadline_ms": 60001}, *LOOSER),
    "silence": Case({f"{GO}.progress_timeout_ms": 501}, *LOOSER, WATCHED),
    "silence for a deadline": Case(WATCHED, *both("widens-policy breaks-policy")),
    "calls kept": Case({"call_record.keep": 6}, *LOOSER, {"call_record": RECORD}),
    "quality": Case({f"{IMAGE}.quality": 81}, "widens-policy", "harmless-policy"),
    "a codec": Case(
        {f"{IMAGE}.image": "png16"}, "breaks-representation widens-policy", "breaks-representation"
    ),
    "a representation": Case(
        {IMAGE: REMOVE},
        "breaks-representation widens-policy",
        "breaks-representation",
        {f"{VIEW}.on_oversize": "reject"},
    ),
    "an image role": Case({f"{IMAGE}.fields.width": "h"}, *FORM),
    "depth": Case(DEPTHS, *both("breaks-representation breaks-representation")),
    "farther": Case(
        {f"{IMAGE}.depth_range.far": 5000},
        "breaks-representation widens-policy",
        "breaks-representation",
        DEPTHS,
    ),
    "a title": Case({"server.title": "Desk"}, *TEXT),
    "instructions": Case({"server.instructions": REMOVE}, *TEXT),
    "a description": Case({f"{GO}.description": "Go."}, *TEXT),
    "a picture's description": Case(
        {f"{VIEW}.picture.description": "See."}, *TEXT, {f"{VIEW}.picture": PICTURE}
    ),
    "labels": Case({"manifest.labels": REMOVE}, *TEXT, exact=True),
    "order": Case({"rig.topics": RIG["topics"][::-1]}, "", ""),
    "defaults spelled out": Case(
        {
            f"{GO}.safety_sensitive": False,
            f"{IMAGE}.quality": 80,
            f"{STATUS}.on_oversize": "reject",
            f"{POSE}.update.max_hz": 2.0,
        },
        "",
        "",
    ),
    # The exposure stays as it is, and its unpinned contract moves.
    "an unselected member": Case({"interfaces.services.3": REMOVE}, "", ""),
    "a required input": Case({f"{GOAL}.force": "f32"}, "widens-input breaks-input", "breaks-input"),
    "an optional input": Case({f"{GOAL}.why": optional("string")}, *WIDER),
    "an input becomes optional": Case({f"{GOAL}.label": optional("string")}, *WIDER),
    "a wider integer": Case({f"{GOAL}.label": "u16"}, *WIDER, {f"{GOAL}.label": "u8"}),
    "a wider integer within its bounds": Case({f"{SET}.speed": "i32"}, "", ""),
    "an input's type": Case({f"{GOAL}.label": "bool"}, *TYPE),
    "text becomes a time": Case({f"{GOAL}.label": "time"}, *TYPE),
    "text becomes bytes": Case({f"{GOAL}.label": "bytes"}, *TYPE),
    "a sign": Case({f"{STORE}.serial": "i64"}, *both("breaks-type widens-input")),
    "an integer becomes a float": Case(
        {f"{GOAL}.label": "f64"},
        "breaks-type widens-input widens-input",
        "breaks-type",
        {f"{GOAL}.label": "u8"},
    ),
    "precision": Case({f"{SET}.ramp": "f64"}, *TYPE, exact=True),
    "a length that base64 hides": Case(
        {f"{STORE}.blob": array("u8", 5)}, *TYPE, {f"{STORE}.blob": array("u8", 4)}, exact=True
    ),
    "bytes of any length": Case(
        {f"{STORE}.blob": "bytes"},
        "widens-input widens-input",
        "breaks-input breaks-input",
        {f"{STORE}.blob": array("u8", 4)},
    ),
    "an array of any length": Case(
        {f"{GOAL}.label": array("f64")},
        "widens-input widens-input",
        "breaks-input breaks-input",
        {f"{GOAL}.label": array("f64", 3)},
    ),
    "deep in an input": Case(
        {f"{GOAL}.label": array({"at": {"x": "u16"}})},
        *WIDER,
        {f"{GOAL}.label": array({"at": {"x": "u8"}})},
    ),
    "a snapshot's field": Case({f"{WHERE}.y": "f64"}, *SHOWN),
    "an answer's field": Case({f"{REPORT}.key": optional("string")}, *SHOWN),
    "a result": Case({f"{MOVE}.result_service": REMOVE}, *SHOWN[::-1]),
    "feedback": Case({f"{MOVE}.feedback_topic": REMOVE}, *SHOWN[::-1]),
    "an output may be absent": Case(
        {f"{REPORT}.text": optional("string")}, "breaks-output", "harmless-output"
    ),
    "an output's range": Case({f"{FRAME}.w": "u32"}, *TYPE),
    "an output's type": Case({f"{REPORT}.level": "string"}, *TYPE),
    "a field's description": Case({f"{WHERE}.x": {"$type": "f64", "$description": "m"}}, *TEXT),
}

RULES = {rule for case in CASES.values() for rule in f"{case.forward} {case.backward}".split()} | {
    # These need more than an edit, and have tests of their own.
    "contract-not-at-ref",
    "harmless-contract",
    "unknown-change",
    "widens-new-exposure",
    "widens-unpinned",
}
