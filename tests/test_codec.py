"""Cap'n Proto payloads."""

import array as arrays
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from peppy_mapping import from_json, to_json
from peppy_schema import Object
from peppy_wire import BadMessage, Codec
from support.documents import SHARED, array, message_format, needs_shared
from support.strategies import messages


def codec(**written):
    return Codec(message_format(written))


@needs_shared
def test_every_vector_decodes_and_encodes():
    vectors = json.loads((SHARED / "reference/wire_vectors.json").read_bytes())["vectors"]
    assert len(vectors) == 10
    for vector in vectors:
        kind, payload = message_format(vector["message_format"]), bytes.fromhex(vector["hex"])
        assert to_json(kind)(Codec(kind).decode(payload)) == vector["value"], vector["name"]
        assert Codec(kind).encode(from_json(kind)(vector["value"])) == payload, vector["name"]


@given(messages())
def test_a_message_survives_the_wire(case):
    kind, message = case
    wire = Codec(kind)
    assert wire.decode(wire.encode(message)) == message


@given(messages(), st.data())
def test_a_damaged_payload_decodes_or_is_refused(case, data):
    kind, message = case
    wire = Codec(kind)
    payload = bytearray(wire.encode(message))
    for _ in range(data.draw(st.integers(1, 4))):
        payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
    try:
        decoded = wire.decode(bytes(payload))
    except BadMessage as error:
        assert "stack" not in str(error)
    else:
        assert set(decoded) >= {field.name for field in kind.fields if not field.optional}


def test_an_absent_format_is_an_empty_payload():
    assert Codec(Object()).encode({}) == b""
    assert Codec(Object()).decode(b"") == {}


def test_a_message_larger_than_the_default_traversal_limit_decodes():
    wire, data = codec(data="bytes"), bytes(70 * 2**20)
    assert wire.decode(wire.encode({"data": data})) == {"data": data}


def test_a_null_in_a_required_field_reads_as_empty():
    nulls = bytes.fromhex("0000000001000000fcffffff00000000")
    wire = codec(a="string", b="time", c=array("f64"), d={"e": "u8"})
    assert wire.decode(nulls) == {"a": "", "b": 0, "c": [], "d": {"e": 0}}


def test_a_tiny_payload_cannot_claim_a_huge_list():
    root = struct.pack("<IIIHH", 0, 3, 0, 0, 1)
    empty_structs = struct.pack("<IIII", 1, 7, (2**20) << 2, 0)
    with pytest.raises(BadMessage, match="traversal limit"):
        codec(a=array({"b": "u8"})).decode(root + empty_structs)


@pytest.mark.parametrize(
    ("sent_as", "value", "read_as", "words"),
    [
        (array("f32"), [1.0], array("f32", 2), "1 items, not 2"),
        ("bytes", b"abc", array("u8", 2), "3 items, not 2"),
        ("bytes", b"\xff\0", "string", "utf-8"),
        ({"sec": "i64", "nsec": "u32"}, {"sec": 0, "nsec": 10**9}, "time", "nanoseconds"),
    ],
)
def test_a_payload_that_breaks_its_format_is_refused(sent_as, value, read_as, words):
    with pytest.raises(BadMessage, match=words):
        codec(a=read_as).decode(codec(a=sent_as).encode({"a": value}))


@pytest.mark.parametrize(
    ("written", "message", "words"),
    [
        ("u8", {}, "field `a` is missing"),
        ("u8", {"a": 1, "b": 2}, "unknown field `b`"),
        ("u8", {"a": 256}, "field `a`: Value out-of-range"),
        ("u8", {"a": 1.5}, "field `a`: 'float'"),
        ("u8", [1], "expected a dict"),
        ("time", {"a": 1.5}, "field `a`: 'float'"),
        ("bytes", {"a": "text"}, "field `a`: .*bytes-like"),
        (array("string"), {"a": "text"}, "expected a list"),
        (array("f64", 3), {"a": [1]}, "1 items, not 3"),
        ({"b": "bool"}, {"a": {"b": "no"}}, "field `a`: field `b`"),
    ],
)
def test_a_provider_is_told_what_is_wrong_with_its_message(written, message, words):
    with pytest.raises(BadMessage, match=words):
        codec(a=written).encode(message)


def test_buffers_and_sequences_are_taken_as_they_come():
    wire = codec(a="bytes", b=array("f32"), c=array("u16"))
    message = {"a": bytearray(b"ab"), "b": arrays.array("f", [0.5]), "c": range(2)}
    assert wire.decode(wire.encode(message)) == {"a": b"ab", "b": [0.5], "c": [0, 1]}
