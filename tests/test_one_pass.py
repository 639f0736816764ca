"""One check tells every mistake, each once, and a mistake hides only what depends on it."""

import hashlib
import random
import re

import pytest

from peppy_validate import (
    Folders,
    check_exposure,
    check_paths,
    check_repository,
    github_report,
    sarif_report,
    text_report,
)
from support.documents import (
    CORPUS,
    EXAMPLES,
    FIXTURES,
    REMOVE,
    array,
    check,
    edited,
    needs_shared,
    write,
)
from support.hubs import hub, reported, swap

VIEW, POSE, NOTE = (f"rig.topics.{index}" for index in range(3))
SPEED, KEEP = "rig.services.0", "rig.services.1"
GO = "rig.actions.0"
FRAME = "interfaces.topics.0.message_format"
RIG = edited("bench", {})["targets"]["rig"]


def rules(*edits):
    return [violation.rule for violation in check(*edits).violations]


def test_many_unrelated_mistakes_give_exactly_those_each_at_its_place():
    path = FIXTURES / "dozen.txt"
    expected = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if marked := re.search(r"\S // (\S+) ([a-z-]+)$", line):
            expected.append((marked[2], number, line.index(marked[1]) + 1))
    status, violations = reported("mcp", "check", path, "--contracts", FIXTURES)
    assert [(v["rule"], v["line"], v["column"]) for v in violations] == expected
    assert (status, len(expected)) == (1, 22)


def renamed(path, new):
    *parents, old = path.split(".")
    value = edited("bench", {})
    for step in ["targets", *parents] if parents[:1] == ["rig"] else parents:
        value = value[int(step) if step.isdigit() else step]
    return {".".join([*parents, new]): value[old], path: REMOVE}


@pytest.mark.parametrize(
    ("edits", "rule", "hint"),
    [
        (renamed(f"{NOTE}.on_oversize", "on_oversise"), "unknown-key", "mean `on_oversize`?"),
        (renamed(f"{VIEW}.representation", "representaton"), "unknown-key", "`representation`?"),
        (renamed(f"{VIEW}.representation.image", "imag"), "unknown-key", "mean `image`?"),
        (renamed(f"{POSE}.freshness.max_age_ms", "maxAgeMs"), "unknown-key", "`max_age_ms`?"),
        (renamed(f"{POSE}.resource", "tool"), "unknown-key", "use `resource` in its place"),
        (renamed(f"{SPEED}.restrict.speed.min", "minimum"), "unknown-key", "use `min`"),
        (renamed(f"{GO}.deadline_ms", "timeout_ms"), "unknown-key", "use `deadline_ms`"),
        (renamed(f"{GO}.member", "name"), "unknown-key", "use `member`"),
        ({f"{SPEED}.operation": "write_only"}, "invalid-value", None),
        (renamed("rig.contract", "contarct"), "unknown-key", "mean `contract`?"),
        (renamed("rig.contract.tag", "tga"), "unknown-key", "mean `tag`?"),
        (renamed("rig.services", "service"), "unknown-key", "mean `services`?"),
        ({f"{POSE}.update": REMOVE, f"{POSE}.max_hz": 2}, "unknown-key", "belongs in `update:"),
        ({f"{GO}.restrict": {}}, "unknown-key", "or `confirmation_required`"),
        ({f"{VIEW}.representation": "jpeg"}, "invalid-value", None),
        ({f"{VIEW}.representation.image": "jpg"}, "invalid-value", "mean `jpeg`?"),
        ({f"{VIEW}.representation.image": REMOVE}, "missing-key", None),
        ({f"{VIEW}.representation.fields": REMOVE}, "missing-key", None),
        ({f"{NOTE}.on_oversize": "drop"}, "invalid-value", None),
        ({f"{NOTE}.max_result_bytes": "21"}, "invalid-value", None),
        ({f"{POSE}.on_oversize": "reject"}, "on-oversize-without-limit", "or neither"),
        ({f"{SPEED}.restrict.speed.min": float("inf")}, "not-finite", None),
        ({f"{SPEED}.restrict.speed.min": 200}, "restrict-min-above-max", None),
        ({f"{SPEED}.restrict": {" speed": {"min": 0}}}, "invalid-value", None),
        ({f"{SPEED}.member": 7}, "invalid-value", None),
        ({SPEED: "set_speed"}, "invalid-value", None),
        ({"rig.contract": "rig:v1-b"}, "invalid-value", None),
        ({"rig.contract.name": "rigg"}, "contract-unresolved", "mean `rig:v1-b`?"),
        ({"rig.contract.tag": "v1"}, "contract-unresolved", "mean `rig:v1-b`?"),
        ({KEEP: RIG["topics"][1] | {"resource": "p"}}, "wrong-member-kind", "under `topics`"),
        ({GO: RIG["services"][0] | {"tool": "p"}}, "wrong-member-kind", "under `services`"),
        ({"robots": {"list": {"tool": "a"}, "describe": 3}}, "not-supported", "each robot"),
        ({"rig.argument": "camera"}, "not-supported", "target of its own"),
        (renamed("rig.contract", "daemon"), "not-supported", "name a `contract`"),
    ],
)
def test_one_mistake_is_one_violation(edits, rule, hint):
    [violation] = check(edits).violations
    assert violation.rule == rule
    assert hint in violation.hint if hint else violation.hint is None


def test_an_entry_in_the_wrong_section_keeps_the_mistakes_that_it_has_in_any():
    entry = RIG["topics"][1] | {"resource": "p", "description": ""}
    assert rules({KEEP: entry}) == ["wrong-member-kind", "invalid-value"]


@pytest.mark.parametrize(
    "edits",
    [
        {"manifest": REMOVE},
        {"server": []},
        {"rig.topics": {}},
        {"rig.contract.sha256": "abc"},
        {"rig.colour": "red"},
        {f"{GO}.tool": REMOVE},
    ],
)
def test_a_structural_mistake_does_not_hide_one_against_the_contract(edits):
    found = rules(edits | {f"{GO}.member": "fly"})
    assert len(found) == 2 and "unknown-member" in found


def test_a_broken_member_of_a_contract_hides_only_the_entries_that_select_it():
    edits = {f"{VIEW}.representation.fields.data": "x", f"{GO}.member": "fly"}
    assert rules(edits, {f"{FRAME}.w": "u17"}) == ["unknown-member", "invalid-value"]


@pytest.mark.parametrize(
    "edits",
    [
        {"interfaces.actions.0.name": REMOVE},
        {"interfaces.actions": 3},
        {"interfaces": REMOVE},
        {"interfaces.publishes": [], "interfaces.topics": REMOVE},
        {f"{FRAME}.pixels": {"$items": "u8", "$length": 3}},
        {f"{FRAME}.pixels": {"type": "array", "$items": "u8"}},
        {f"{FRAME}.pixels": {"$type": "array", "items": "u8"}},
        {f"{FRAME}.pixels": {"$type": "object", "$items": "u8"}},
        {f"{FRAME}.pixels": {"$typ": "array", "$items": "u8", "$length": 3}},
        {f"{FRAME}.pixels": array("u9")},
    ],
)
def test_a_mistake_in_a_contract_is_not_blamed_on_the_exposure(edits):
    [violation] = check({}, edits).violations
    assert violation.path.endswith("rig.json5")


def test_a_nameless_member_hides_nothing_of_another_kind():
    found = rules({f"{POSE}.member": "pos"}, {"interfaces.actions.0.name": REMOVE})
    assert found == ["unknown-member", "missing-key"]


@pytest.mark.parametrize(("written", "hint"), [("float64", "did you mean `f64`?"), ("f16", None)])
def test_no_hint_changes_the_width_of_a_number(written, hint):
    assert check({}, {f"{FRAME}.serial": written}).violations[0].hint == hint


def test_a_missing_key_is_not_placed_in_an_overwritten_object(tmp_path):
    path = hub(tmp_path) / "bench.json5"
    swap(path, "{ max_hz: 2 },", "{ max_hz: 2 },\nupdate: {},")
    violations = check_exposure(path, Folders([tmp_path])).violations
    assert [(v.rule, v.line) for v in violations] == [("repeated-key", 16), ("missing-key", 16)]


@pytest.mark.parametrize(
    ("pinned", "saved", "words"),
    [
        (b"%s\n", b"%s\r\n", "only the line endings differ; save the contract with LF"),
        (b"%s\r\n", b"%s\n", "only the line endings differ; save the contract with CRLF"),
        (b"%s\n", b"\xef\xbb\xbf%s\n", "only the byte-order mark differs"),
        (b"%s\n", b"\xef\xbb\xbf%s\r\n", "only the line endings and the byte-order mark differ"),
    ],
)
def test_a_pin_that_differs_only_by_how_the_file_was_saved_says_so(tmp_path, pinned, saved, words):
    def content(form):
        mark, _, newline = form.partition(b"%s")
        return mark + (FIXTURES / "rig.json5").read_bytes().replace(b"\n", newline)

    (tmp_path / "rig.json5").write_bytes(content(saved))
    pin = hashlib.sha256(content(pinned)).hexdigest()
    edits = {"rig.contract.sha256": pin, f"{GO}.member": "fly"}
    path = write(tmp_path / "bench.json5", edited("bench", edits))
    mismatch, member = check_exposure(path, Folders([tmp_path])).violations
    assert words in str(mismatch) and member.rule == "unknown-member"


def test_a_pin_of_other_content_blames_no_line_endings():
    [violation] = check({"rig.contract.sha256": "0" * 64}).violations
    assert "only" not in violation.message


TOKEN = re.compile(rb'"[^"\n]*"|[\w$.-]+|[^\s]')
JUNK = [*b'{ } [ ] : , " // /* \\ \0 \xff null 0 -1 1.5 NaN "" {} [] [{}] "a:b" $type'.split(b" ")]


def mutated(content, chance):
    for _ in range(chance.randint(1, 4)):
        tokens = [t for t in TOKEN.finditer(content) if b"//" not in line_before(content, t)]
        token, other = chance.choices(tokens, k=2)
        word = token[0]
        if chance.random() < 0.7:  # Mostly keep the syntax, to get past the reader.
            token, other = chance.choices([t for t in tokens if len(t[0]) > 1], k=2)
            word = token[0]
            new = chance.choice([other[0], word[:1] + word[2:], chance.choice(JUNK[11:])])
        else:
            new = chance.choice([b"", word * 2, chance.choice(JUNK)])
        content = content[: token.start()] + new + content[token.end() :]
    return content


def line_before(content, token):
    return content[content.rfind(b"\n", 0, token.start()) + 1 : token.start()]


@pytest.mark.parametrize(
    "folders",
    [
        [EXAMPLES],
        pytest.param(
            [CORPUS / "mcp-hub/indexed", CORPUS / "contracts-hub/cameras"], marks=needs_shared
        ),
        pytest.param([CORPUS / "later"], marks=needs_shared),
    ],
    ids=["examples", "hubs", "later"],
)
def test_mutated_real_documents_never_raise(tmp_path, folders):
    originals = {}
    for folder in folders:
        for file in sorted(folder.rglob("*.json5")):
            copy = tmp_path / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(originals.setdefault(copy, file.read_bytes()))
    chance, seen = random.Random(3), set()
    for _ in range(200):
        path = chance.choice(list(originals))
        path.write_bytes(mutated(originals[path], chance))
        results = check_paths([tmp_path], Folders([])) + check_repository(
            tmp_path, Folders([tmp_path])
        )
        path.write_bytes(originals[path])
        for report in (text_report, github_report, sarif_report):
            assert report(results).replace("\n", "").isprintable()
        assert all(bool(c.catalog) == c.ok for c in results if c.kind == "mcp_exposure")
        seen |= {violation.rule for checked in results for violation in checked.violations}
    assert len(seen) >= 8
