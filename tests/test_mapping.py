"""Published schemas, static sizes, and values to and from JSON."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from peppy_mapping import InvalidValue, NotFinite, from_json, json_schema, static_size, to_json
from peppy_schema import Bounds, Object
from support.documents import array, message_format, optional
from support.strategies import bounded_types, messages, somewhere_in

BASE64 = {"type": "string", "contentEncoding": "base64"}
NAN, INFINITY = float("nan"), float("inf")


def integer(low, high):
    return {"type": "integer", "minimum": low, "maximum": high}


@pytest.mark.parametrize(
    ("written", "schema", "size"),
    [
        ("bool", {"type": "boolean"}, 5),
        ("string", {"type": "string"}, None),
        ("str", {"type": "string"}, None),
        ("f32", {"type": "number"}, 24),
        ("f64", {"type": "number"}, 24),
        ("u8", integer(0, 255), 3),
        ("u16", integer(0, 65535), 5),
        ("u32", integer(0, 4294967295), 10),
        ("i8", integer(-128, 127), 4),
        ({"$type": "i16"}, integer(-32768, 32767), 6),
        ("i32", integer(-2147483648, 2147483647), 11),
        ("u64", {"type": "string", "pattern": "^(0|[1-9][0-9]*)$"}, 22),
        ("i64", {"type": "string", "pattern": "^(0|-?[1-9][0-9]*)$"}, 22),
        ("time", {"type": "string", "format": "date-time"}, 41),
        ("bytes", BASE64, None),
        (array("u8"), BASE64, None),
        (array("u8", 4), BASE64 | {"minLength": 8, "maxLength": 8}, 10),
        (array("bool"), {"type": "array", "items": {"type": "boolean"}}, None),
        (
            array("bool", 2),
            {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2},
            13,
        ),
        (
            {"x_m": "bool"},
            {
                "type": "object",
                "properties": {"x_m": {"type": "boolean"}},
                "required": ["x_m"],
                "additionalProperties": False,
            },
            13,
        ),
    ],
)
def test_schema_and_static_size_of_each_type(written, schema, size):
    kind = message_format({"my_field": written})
    assert json_schema(kind) == {
        "type": "object",
        "properties": {"my_field": schema},
        "required": ["my_field"],
        "additionalProperties": False,
    }
    assert static_size(kind.fields[0].type) == size


def test_an_optional_field_is_not_required_but_counts_towards_the_size():
    kind = message_format({"stamp": optional("time"), "pos": array("f64", 3)})
    assert json_schema(kind)["required"] == ["pos"]
    assert "required" not in json_schema(message_format({"a": optional("time")}))
    assert static_size(kind) == 134


def test_an_absent_format_is_an_empty_object():
    empty = {"type": "object", "properties": {}, "additionalProperties": False}
    assert (json_schema(Object()), static_size(Object())) == (empty, 2)


def test_restrict_narrows_one_schema_and_keeps_the_other_limit():
    kind = message_format({"a": "i8", "b": "f32", "c": "i8"})
    properties = json_schema(kind, {"a": Bounds(min=-3), "b": Bounds(max=1.5)})["properties"]
    assert properties == {
        "a": integer(-3, 127),
        "b": {"type": "number", "maximum": 1.5},
        "c": integer(-128, 127),
    }


@pytest.mark.parametrize(
    ("written", "value", "native"),
    [
        ("u8", 2.0, 2),
        ("f32", 3, 3.0),
        ("f32", -3.4028235e38, -3.4028235e38),
        ("u64", "18446744073709551615", 2**64 - 1),
        ("i64", "-9223372036854775808", -(2**63)),
        ("bytes", "", b""),
        (array("u8", 2), "/+8=", b"\xff\xef"),
        ("time", "1970-01-01T00:00:01.000000001Z", 10**9 + 1),
        ("time", "1970-01-01t05:30:00.5+05:30", 5 * 10**8),
        ("time", "1969-12-31T23:59:59.75z", -25 * 10**7),
        ("time", "1970-01-01T00:00:00.1000000000000Z", 10**8),
    ],
)
def test_input_is_converted(written, value, native):
    converted = from_json(message_format({"a": written}))({"a": value})["a"]
    assert (converted, type(converted)) == (native, type(native))


@pytest.mark.parametrize(
    ("written", "refused"),
    [
        ("bool", [0, "true", None]),
        ("string", [1, None, ["a"]]),
        ("u8", [-1, 256, 1.5, True, "1", NAN]),
        ("f32", [3.5e38, "1", True, NAN, INFINITY, "NaN"]),
        ("f64", [10**400, -INFINITY]),
        ("u64", [1, "-1", "01", "+1", " 1", "1\n", "1_0", "\u0661", str(2**64), "9" * 5000]),
        ("i64", ["-0", str(2**63), str(-(2**63) - 1), ""]),
        ("bytes", ["QQ", "QQ=", "QQ===", "QUJD=", "QQ==\n", "Q Q==", "-_-_", "é", [1]]),
        (array("u8", 4), ["AAAAAAA=", "AAAA"]),
        (array("f64", 2), [[1], [1, 2, 3], {"0": 1}]),
        (optional("string"), [None]),
        (
            "time",
            [
                0,
                "2026-08-21",
                "2026-08-21T12:00:00",
                "2026-08-21 12:00:00Z",
                "2026-02-30T12:00:00Z",
                "2026-08-21T12:00:60Z",
                "2026-08-21T12:00:00Z\n",
                "2026-08-21T12:00:00.0000000001Z",
            ],
        ),
    ],
)
def test_input_is_refused(written, refused):
    convert = from_json(message_format({"a": written}))
    for value in refused:
        with pytest.raises(InvalidValue, match=r"^/a: must"):
            convert({"a": value})


def test_every_problem_is_listed_with_its_pointer():
    convert = from_json(message_format({"a/b": array({"c": "u8", "d": "bool"}), "e": "u8"}))
    with pytest.raises(InvalidValue) as caught:
        convert({"a/b": [{"c": 1, "d": True}, {"c": 300, "~": 1}], "f": 1})
    pointers = [issue.pointer for issue in caught.value.issues]
    assert pointers == ["/a~1b/1/c", "/a~1b/1/~0", "/a~1b/1/d", "/f", "/e"]


def test_a_flood_of_problems_is_cut_and_says_so():
    with pytest.raises(InvalidValue, match="stops at 100 problems") as caught:
        from_json(message_format({"a": array("bool")}))({"a": [0] * 10_000})
    assert len(caught.value.issues) == 100


def test_output_keeps_precision():
    kind = message_format({"n": "u64", "t": "time", "early": "time", "o": optional("string")})
    assert to_json(kind)({"n": 2**64 - 1, "t": 1787313600123456789, "early": -25 * 10**7}) == {
        "n": "18446744073709551615",
        "t": "2026-08-21T12:00:00.123456789Z",
        "early": "1969-12-31T23:59:59.750000000Z",
    }
    with pytest.raises(ValueError, match="years 1 to 9999"):
        to_json(kind)({"n": 0, "t": 2**62 * 10**9, "early": 0})


def test_numbers_that_are_not_finite_are_refused_or_spelled():
    kind = message_format({"a": array("f64"), "b": "f32"})
    message = {"a": [1.0, INFINITY, -INFINITY], "b": NAN}
    spelled = {"a": [1.0, "Infinity", "-Infinity"], "b": "NaN"}
    assert to_json(kind, spell_non_finite=True)(message) == spelled
    with pytest.raises(NotFinite):
        to_json(kind)(message)
    assert to_json(kind)({"a": [1e308, 1e308], "b": 0.0})["a"] == [1e308, 1e308]


@given(messages())
def test_a_message_survives_json_and_fits_its_schema(case):
    kind, message = case
    value = json.loads(msgspec.json.encode(to_json(kind)(message)))
    Draft202012Validator.check_schema(json_schema(kind))
    checker = Draft202012Validator.FORMAT_CHECKER
    Draft202012Validator(json_schema(kind), format_checker=checker).validate(value)
    assert from_json(kind)(value) == message


@given(messages(bounded_types))
def test_the_static_size_is_never_exceeded(case):
    kind, message = case
    assert len(msgspec.json.encode(to_json(kind)(message))) <= static_size(kind)


@pytest.mark.parametrize("digits", ["1.2345678901234567", "2.2250738585072014"])
def test_the_longest_floats_fit_their_static_size(digits):
    numbers = [-float(f"{digits}e{exponent}") for exponent in range(-323, 308)]
    assert max(len(msgspec.json.encode(number)) for number in numbers) == 24


JUNK = st.sampled_from([None, True, -1, 0.5, 256, 2**32, "", "7", "AAAA", [], [0], {}, {"x": 1}])


@given(messages(), st.data())
def test_whatever_the_published_schema_refuses_is_refused(case, data):
    kind, message = case
    root = {"value": to_json(kind)(message)}
    parent, key = somewhere_in(data, root, "value", odds=9)
    if parent is not root and data.draw(st.booleans()):
        del parent[key]
    else:
        parent[key] = data.draw(JUNK)
    try:
        from_json(kind)(root["value"])
    except InvalidValue:
        return
    Draft202012Validator(json_schema(kind)).validate(root["value"])
