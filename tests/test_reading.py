"""Files to documents: encodings, limits and positions."""

import json
from contextlib import suppress
from itertools import product

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peppy_schema import InvalidDocument, load_contract, load_exposure, parse_document
from peppy_schema._json5 import Json5Error, decode
from peppy_schema._positions import find_positions, is_plain
from peppy_schema._validators import errors, is_valid
from peppy_validate import Folders, check_exposure, text_report
from support.documents import FIXTURES, check
from support.strategies import somewhere_in

BENCH = (FIXTURES / "bench.json5").read_text()


def refusal(tmp_path, content):
    path = tmp_path / "bench.json5"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InvalidDocument) as caught:
        load_exposure(path)
    [violation] = caught.value.violations
    assert violation.path == str(path)
    return violation


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + BENCH,
        BENCH.replace("\n", "\r\n"),
        BENCH.replace("\n", "\r"),
        BENCH.replace("  ", "\t"),
        BENCH.replace('"', "'"),
        BENCH.replace("2000 ", "0x7D0 ").replace("0.5", "+.5"),
        BENCH.replace("server:", "/* { ' */ s\\u0065rver /* : */ :") + "// C:\\Users",
        json.dumps(json5.loads(BENCH)),
    ],
    ids=["bom", "crlf", "cr", "tabs", "quotes", "numbers", "comments", "json"],
)
def test_a_file_saved_another_way_gives_the_same_exposure(tmp_path, content):
    path = tmp_path / "bänch copy.txt"
    path.write_bytes(content.encode())
    assert load_exposure(path) == load_exposure(FIXTURES / "bench.json5")


@pytest.mark.parametrize(
    ("content", "rule", "line", "words"),
    [
        ("", "syntax", 1, "empty"),
        (BENCH.replace('"v1",', '"v1"'), "syntax", 4, "unexpected `labels`; is a comma missing?"),
        (BENCH.replace('"mutating"', "mutating"), "syntax", 61, "`mutating`; does it need quotes?"),
        (BENCH.replace("rig: {", "my-rig: {"), "syntax", 7, "`my-rig`; does it need quotes?"),
        (BENCH.rstrip("}\n"), "syntax", 2, "the object that starts here is not closed"),
        (BENCH.replace('picture."', "picture."), "syntax", 13, "the string that starts here"),
        (BENCH.replace("20000", "0x" + "f" * 5000), "syntax", 20, "too large"),
        (BENCH.replace("20000", "9" * 5000), "syntax", 20, "too large"),
        (BENCH.replace("title", "\\udc00"), "syntax", 5, "surrogate"),
        (BENCH.replace("20000", "20_000"), "syntax", 20, "number is malformed"),
        (BENCH.replace("A picture.", "\\udc00"), "syntax", 13, "surrogate"),
        (BENCH.encode("utf-16"), "encoding", 1, "not UTF-8"),
        (BENCH.encode("utf-16-le"), "encoding", 1, "not UTF-8"),
        (BENCH.replace("A picture", "Caméra").encode("cp1252"), "encoding", 13, "not UTF-8"),
        (BENCH.replace("title:", 'title: "a", "title":'), "repeated-key", 5, "`title`"),
        (BENCH.replace("0.5", "NaN"), "not-finite", 44, "`NaN`"),
        (BENCH.replace("0.5", "Infinity"), "not-finite", 44, "`Infinity`"),
        (BENCH.replace("0.5", "-Infinity"), "not-finite", 44, "`-Infinity`"),
        (BENCH.replace("0.5", "1e999"), "syntax", 44, "too large"),
        (BENCH + " " * 4 * 2**20, "document-too-large", 1, "4 MiB"),
        ("\n" + "[" * 33 + "]" * 33, "document-too-deep", 2, "32"),
        ("[" * 100_000, "document-too-deep", 1, "32"),
        ("[]", "wrong-schema", 1, "mcp_exposure/v1"),
        ((FIXTURES / "rig.json5").read_text(), "wrong-schema", 3, "contract/v1"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, content, rule, line, words):
    violation = refusal(tmp_path, content)
    assert (violation.rule, violation.line) == (rule, line)
    assert words in violation.message


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InvalidDocument, match=r"absent.json5.*No such file"):
        load_contract(tmp_path / "absent.json5")
    with pytest.raises(InvalidDocument, match="Is a directory"):
        load_contract(tmp_path)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_violation_points_at_its_value(tmp_path, newline):
    violation = refusal(tmp_path, BENCH.replace("0.5", "-1").replace("\n", newline))
    assert BENCH.splitlines()[violation.line - 1][violation.column - 1 :] == "0.5 },"


def test_a_report_cannot_steer_the_terminal():
    report = text_report([check({"rig.services.0.member": "a\x1b[2J\nb\u202e"})])
    assert "a\\x1b[2J\\nb\\u202e" in report
    assert len(report.splitlines()) == 4


PIECES = [
    *"{}[]:,\n\r\t '\"\\/*+-.019aeExU_$\u00a0\u2028é",
    *["//", "/*", "*/", "\\u0061", "\\x41", "\\U0001F600", "true", "null", "0x", "a:", '"b"'],
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=2, max_size=2))
def test_reading_agrees_with_the_reference_reader(parts):
    for text in (f"{{k: {parts[0]}{parts[1]}}}", f"{{{parts[0]}k: ['{parts[1]}', 1]}}"):
        try:
            expected = json5.loads(text)
        except ValueError:
            with pytest.raises(InvalidDocument):
                parse_document(text.encode())
        else:
            assert parse_document(text.encode()).value == expected


WORDS = "[ ] , a $a 'a' é true 1 -1 01 1. 1.5.0 .5 1_0 +-2 1e5 0x1 NaN -Infinity \\u0061 a:0,"
NOISE = ["\\U00000061", '":"', "/*:*/", "//,\n", "\ufeff", "9" * 400, "1/**/0", ""]


@pytest.mark.parametrize("shape", ["{%s:0,%s:%s}", "{a:[%s%s%s]}", "{%sa:{b:%s%s}}"])
def test_the_quick_look_misses_no_flaw(shape):
    verdicts = set()
    for words in product([*WORDS.split(), *NOISE], repeat=3):
        with suppress(Json5Error):
            plain = is_plain(shape % words, decode(shape % words))
            sound = False
            with suppress(Json5Error):
                sound = not find_positions(shape % words).flaws
            assert sound or not plain, shape % words
            verdicts.add((plain, sound))
    assert {(True, True), (False, False)} <= verdicts


JUNK = [
    "null",
    "[]",
    "{}",
    "[[]]",
    "-1",
    "1.5",
    "2.0",
    '"\\u0085"',
    '"a\\u001c"',
    "NaN",
    "true",
    '" "',
    '"array"',
    "{$type: 3}",
    "[{}]",
]


@given(st.sampled_from(["bench", "rig"]), st.data())
def test_a_mangled_document_never_raises_and_both_validators_agree(tmp_path, name, data):
    texts = {n: (FIXTURES / f"{n}.json5").read_text() for n in ("bench", "rig")}
    value = parse_document(texts[name].encode()).value
    parent, key = somewhere_in(data, value, data.draw(st.sampled_from(list(value))), odds=5)
    parent[key] = "JUNK"
    texts[name] = json.dumps(value).replace('"JUNK"', data.draw(st.sampled_from(JUNK)))
    for n, text in texts.items():
        (tmp_path / f"{n}.json5").write_text(text)
    checked = check_exposure(tmp_path / "bench.json5", Folders([tmp_path]))
    assert bool(checked.catalog) != bool(checked.violations)

    value, kind = (
        parse_document(texts[name].encode()).value,
        {"bench": "mcp_exposure.json", "rig": "contract.json"}[name],
    )
    assert is_valid(value, kind) == (not any(True for _ in errors(value, kind)))
