"""The lines of one entry of a new exposure, with policies that suit its member's formats."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import asdict

from peppy_mapping import static_size
from peppy_schema import (
    FLOAT_MAX,
    INTEGER_RANGES,
    Action,
    Array,
    FieldType,
    ImageFields,
    MessageFormat,
    Object,
    Primitive,
    Service,
    Topic,
)

from ._representation import can_play

_CAP = 256 * 1024
_IMAGE_CAPS = {"jpeg": 512 * 1024, "png16": 1024 * 1024}

# What the field of each role is called, most likely first.
_ROLE_NAMES = {
    "data": ("data", "frame", "pixels", "image"),
    "encoding": ("encoding", "pixel_format", "format"),
    "width": ("width", "cols", "w"),
    "height": ("height", "rows", "h"),
}
_DEPTH_OR_COLOUR = re.compile("((?<!bit[ _-])depth|z16|16uc1)|colou?r|rgb|bgr", re.IGNORECASE)


def quoted(text: str) -> str:
    """A JSON5 string that can end no comment of either kind, and hides nothing from a reader."""
    written = json.dumps(text, ensure_ascii=False).replace("*/", r"*\/")
    if written.isprintable():
        return written
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in written)


def remark(text: str) -> list[str]:
    """Never a `//` comment, so that removing each `//` turns on all entries and nothing else."""
    lines = textwrap.wrap(text, 84, break_on_hyphens=False, break_long_words=False)
    lines[-1] += " */"
    return [f"{'   ' if index else '/* '}{line}" for index, line in enumerate(lines)]


def policy_lines(member: Topic | Service | Action, contract: str) -> Iterator[str]:
    match member:
        case Topic():
            yield "freshness: { max_age_ms: 2000 },"
            yield "update: { max_hz: 2 },"
            if (size := static_size(member.message)) is not None:
                yield from remark(f"At most {size} bytes, so it needs no size policy.")
            yield from _content(member.message, member.name, contract)
        case Service():
            # No name or format proves that a call changes nothing, and hosts trust `read_only`.
            yield 'operation: "mutating", /* Or "read_only", if it changes nothing. */'
            yield "deadline_ms: 5000,"
            yield from _restrict(member.request)
            yield from _content(member.response, member.name, contract)
        case Action():
            yield 'operation: "long_running",'
            yield "safety_sensitive: true,"
            yield "confirmation_required: true,"
            yield "deadline_ms: 120000, /* The wait for confirmation counts too. */"


def _restrict(request: MessageFormat) -> Iterator[str]:
    for field in request.fields:
        token = field.type.token if isinstance(field.type, Primitive) else ""
        if token in (*INTEGER_RANGES, *FLOAT_MAX) and token not in ("u64", "i64"):
            name = field.name if re.fullmatch("[a-z_]+", field.name) else quoted(field.name)
            yield f"/* To narrow a number: restrict: {{ {name}: {{ min: 0, max: 1 }} }} */"
            return


def _content(message: MessageFormat, member: str, contract: str) -> Iterator[str]:
    if fields := _image_fields(message):
        encoding = message.by_name()[fields.encoding].description or ""
        image = "png16" if _is_depth(member, fields.data, encoding, contract) else "jpeg"
        roles = ", ".join(f"{role}: {quoted(name)}" for role, name in asdict(fields).items())
        if image == "png16":
            yield from remark(
                "Taken for depth. A model sees a 16-bit PNG as almost black: to show it one, use "
                '"jpeg" with `depth_range: { near: 300, far: 4000 }`.'
            )
        yield "representation: {"
        yield f'  image: "{image}",'
        yield f"  fields: {{ {roles} }},"
        yield "},"
        rest = Object(tuple(field for field in message.fields if field.name != fields.data))
        yield f"max_result_bytes: {max(_IMAGE_CAPS[image], 2 * _fixed_size(rest))},"
        yield 'on_oversize: "downscale",'
    elif static_size(message) is None:
        yield f"max_result_bytes: {max(_CAP, 2 * _fixed_size(message))},"
        yield 'on_oversize: "reject",'


def _image_fields(message: MessageFormat) -> ImageFields | None:
    found = {}
    for role, names in _ROLE_NAMES.items():
        able = [f.name for f in message.fields if not f.optional and can_play(role, f.type)]
        likely = [name for name in names if name in able]
        if role == "data" and len(able) == 1:
            likely = able
        if not likely:
            return None
        found[role] = likely[0]
    return ImageFields(**found)


def _is_depth(*clues: str) -> bool:
    """The first telling word decides, as in `depth_to_color` and `color_to_depth`."""
    word = _DEPTH_OR_COLOUR.search(" ".join(clues))
    return bool(word and word[1])


def _fixed_size(kind: FieldType) -> int:
    """The most bytes of those parts that every message has, with one item in each list."""
    if isinstance(kind, Object):
        return sum(len(quoted(f.name).encode()) + 4 + _fixed_size(f.type) for f in kind.fields)
    if isinstance(kind, Array) and kind.length is None:
        return _fixed_size(kind.items)
    return static_size(kind) or 0
