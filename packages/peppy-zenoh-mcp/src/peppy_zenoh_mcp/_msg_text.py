"""The fields in the text of a `.msg` file."""

import re
from contextlib import suppress

from rosbags.typesys import TypesysError, get_types_from_msg

from ._cdr import FILLER, Fields

_ANNOTATIONS_AND_COMMENT = re.compile(r"^\s*(@[a-z]+\b\s*)*|#.*")
_DECLARATION = re.compile(r"(?P<type>\S+)\s+(?P<name>\w+)(?:(?P<constant>\s*=)|\s|$)")


def fields_of(text: str, package: str) -> Fields:
    """Raises `ValueError`."""
    fields: Fields = []
    for number, whole in enumerate(text.split("\n"), 1):
        if line := _ANNOTATIONS_AND_COMMENT.sub("", whole):
            try:
                fields += _declared(line, package)
            except ValueError as error:
                raise ValueError(f"{error} in line {number}: {line[:60]}") from None
    if len(dict(fields)) < len(fields):
        raise ValueError("two fields of one name")
    return fields or FILLER


def _declared(line: str, package: str) -> Fields:
    """rosbags is shown no value: it refuses `1.2.3`, and lets a lone quote swallow lines."""
    if found := _DECLARATION.match(line):
        if found["constant"]:
            return []
        if re.match(r"wstring\b", line):
            raise ValueError("a `wstring`, which is not supported,")
        # rosbags would take a package's own `Header` for the standard one.
        kind = re.sub(r"^Header\b", f"{package}/Header", found["type"])
        with suppress(TypesysError):
            [(_, fields)] = get_types_from_msg(f"{kind} {found['name']}", f"{package}/A").values()
            return list(fields)
    raise ValueError("neither a field nor a constant")
