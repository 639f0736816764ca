"""Finds the definition for a ROS 2 message. Importing this loads rosbags and NumPy: it is slow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from ._cdr import Decoded, Fields, TypeVersion
from ._msg_files import MsgFiles
from ._msg_text import fields_of
from ._ros_keys import NO_HASH, RosKey

_Definitions = dict[str, Fields]

# Oldest first. A few types differ between them, or are gone.
_DISTRIBUTIONS: list[_Definitions] = [
    {name: list(fields) for name, (_, fields) in get_typestore(Stores(store)).fielddefs.items()}
    for store in ("ros2_humble", "ros2_iron", "ros2_jazzy", "ros2_kilted", "ros2_lyrical")
]

_PADDING_BYTES = 3  # A sender may fill a payload up to a multiple of four.


class RosTypes:
    """For one call. It remembers what it read, so the next call sees a file that has changed."""

    def __init__(self, folders: Sequence[Path], note: Callable[[str], None]) -> None:
        self._files, self._note = MsgFiles(folders), note
        self._read = cache(_read)
        self._versions: dict[str, dict[str, TypeVersion] | str] = {}

    def decode(self, key: RosKey, payload: bytes) -> dict[str, Any]:
        """Raises `ValueError`."""
        if key.full_type not in self._versions:
            self._versions[key.full_type] = self._load(key.full_type)
        versions = self._versions[key.full_type]
        if isinstance(versions, str):
            raise ValueError(versions)
        if key.type_hash in versions:
            # ROS 2 ignores what follows a message, and `rmw_serialize` does leave bytes there.
            return versions[key.type_hash].decode(payload).message
        if key.type_hash == NO_HASH:
            message, unread = _best_fit(versions.values(), payload)
            doubt = "more bytes" if unread > _PADDING_BYTES else None
        else:
            message, _ = _best_fit(reversed(versions.values()), payload)
            doubt = "another type hash"
        if doubt:
            self._note(
                f"`{key.topic}` has {doubt} than our definition of `{key.type}`, "
                "so its values may be wrong"
            )
        return message

    def _load(self, name: str) -> dict[str, TypeVersion] | str:
        """Each version of the type by its hash, or else why there is none."""
        versions: dict[str, TypeVersion] = {}
        for standard in _DISTRIBUTIONS:
            try:
                version = TypeVersion(name, self._with_its_parts(name, standard, ()))
                versions.setdefault(version.hash, version)
            except ValueError as error:
                problem = str(error)
        return versions or problem

    def _with_its_parts(
        self, name: str, standard: _Definitions, within: tuple[str, ...]
    ) -> _Definitions:
        if name in within:
            raise ValueError(f"`{name}` contains itself")
        package, *_, short = name.split("/")
        path = self._files.of_package(package, short)
        if not (path or name in standard):
            path = self._files.loose(short)
        if path:
            definitions = {name: self._read(path, package)}
        elif name in standard:
            definitions = {name: standard[name]}
        else:
            raise ValueError(f"`{name}` is no standard type, and no --msg-dir holds {short}.msg")
        for part in set(_parts(definitions[name])):
            definitions |= self._with_its_parts(part, standard, (*within, name))
        return definitions


def _best_fit(likeliest_first: Iterable[TypeVersion], payload: bytes) -> Decoded:
    fits, problems = [], []
    for version in likeliest_first:
        try:
            fits.append(fit := version.decode(payload))
            if fit.unread <= _PADDING_BYTES:
                break
        except ValueError as error:
            problems.append(str(error))
    if not fits:
        raise ValueError(problems[0])
    return min(fits, key=lambda fit: fit.unread)


def _read(path: Path, package: str) -> Fields:
    try:
        return fields_of(path.read_text("utf-8-sig", errors="replace"), package)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path} has {error}") from None


def _parts(fields: Fields) -> Iterator[str]:
    for _, (node, detail) in fields:
        if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            node, detail = detail[0]
        if node == Nodetype.NAME:
            yield detail
