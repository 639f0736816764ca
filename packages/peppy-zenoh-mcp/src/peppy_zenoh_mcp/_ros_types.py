"""Decodes ROS 2 messages from CDR. Importing this loads rosbags and NumPy, which is slow."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ._msg_files import MsgFiles
from ._ros_keys import NO_HASH, RosKey

_Definitions = dict[str, Any]
"""By type, its constants and fields as rosbags describes them."""

# Those that rmw_zenoh supports, newest first. A few types differ between them, or are gone.
_DISTRIBUTIONS = [
    get_typestore(Stores(f"ros2_{name}")).fielddefs
    for name in ("lyrical", "kilted", "jazzy", "iron", "humble")
]

_registering = threading.Lock()  # rosbags builds its classes in one module of a fixed name.


class RosTypes:
    """For one call. It remembers what it read, so the next call sees a file that has changed."""

    def __init__(self, folders: Sequence[Path], note: Callable[[str], None]) -> None:
        self._files, self._note = MsgFiles(folders), note
        self._parsed: dict[tuple[Path, str], Any] = {}
        self._versions: dict[str, dict[str, Typestore] | str] = {}

    def decode(self, key: RosKey, payload: bytes) -> object:
        """A dataclass, whose arrays of numbers are views of the payload. Raises `ValueError`."""
        if key.full_type not in self._versions:
            self._versions[key.full_type] = self._load(key.full_type)
        versions = self._versions[key.full_type]
        if isinstance(versions, str):
            raise ValueError(versions)
        problems = []
        for store in self._likeliest_first(key, versions):
            try:
                return store.deserialize_cdr(memoryview(payload), key.full_type)
            except SerdeError as error:
                problems.append(str(error))
        raise ValueError(problems[0])

    def _likeliest_first(self, key: RosKey, versions: dict[str, Typestore]) -> list[Typestore]:
        if key.type_hash in versions:
            return [versions[key.type_hash]]
        if key.type_hash == NO_HASH:
            return [*reversed(versions.values())]
        self._note(
            f"`{key.topic}` has another type hash than our definition of `{key.type}`, "
            "so its values may be wrong"
        )
        return [*versions.values()]

    def _load(self, name: str) -> dict[str, Typestore] | str:
        """A store for each version of the type, by its hash, or else why there is none."""
        versions, problems = {}, []
        for standard in _DISTRIBUTIONS:
            try:
                definitions = self._with_its_parts(name, standard, ())
                if (type_hash := _hash(name, definitions)) not in versions:
                    versions[type_hash] = _store(definitions)
            except (ValueError, TypesysError) as error:
                problems.append(str(error))
        return versions or problems[0]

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
            definitions = {name: self._parse(path, name)}
        elif name in standard:
            definitions = {name: standard[name]}
        else:
            raise ValueError(f"`{name}` is no standard type, and no --msg-dir holds {short}.msg")
        for part in set(_parts(definitions[name])):
            definitions |= self._with_its_parts(part, standard, (*within, name))
        return definitions

    def _parse(self, path: Path, name: str) -> Any:
        if (path, name) not in self._parsed:
            try:
                text = path.read_text("utf-8-sig", errors="replace")
                [self._parsed[path, name]] = get_types_from_msg(text, name).values()
            except OSError as error:
                raise ValueError(f"cannot read {path}: {error.strerror}") from None
            except (TypesysError, ValueError):
                raise ValueError(f"{path} {_mistake(text, name)}") from None
        return self._parsed[path, name]


def _mistake(text: str, name: str) -> str:
    """rosbags quotes the whole file. Each line of one parses alone, which finds the bad one."""
    for number, line in enumerate(text.split("\n"), 1):
        try:
            get_types_from_msg(line, name)
        except (TypesysError, ValueError):
            return f"has neither a field nor a constant in line {number}: {line.strip()[:60]}"
    return "is not a message definition"


def _parts(definition: Any) -> Iterator[str]:
    for _, (node, detail) in definition[1]:
        if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            node, detail = detail[0]
        if node == Nodetype.NAME:
            yield detail


def _hash(name: str, definitions: _Definitions) -> str:
    store = Typestore()
    store.fielddefs = _retyped(definitions, {"char": "uint8"})  # As ROS 2 reads a `.msg` file.
    return store.hash_rihs01(name)


def _store(definitions: _Definitions) -> Typestore:
    store = Typestore()
    with _registering:
        store.register(_retyped(definitions, {"byte": "uint8"}))  # rosbags gives it a sign.
    return store


def _retyped(definitions: _Definitions, bases: Mapping[str, str]) -> _Definitions:
    """With other base types, and without constants, which no message carries."""

    def retype(node: Nodetype, detail: Any) -> Any:
        if node == Nodetype.NAME:
            return node, detail
        kind, size = detail
        return node, (bases.get(kind, kind) if node == Nodetype.BASE else retype(*kind), size)

    return {
        name: ([], [(field, retype(*kind)) for field, kind in fields])
        for name, (_, fields) in definitions.items()
    }
