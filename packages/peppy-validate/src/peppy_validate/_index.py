"""`peppy_repository.json5`: which file of a repository holds each identity."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peppy_schema import (
    InvalidDocument,
    Pointer,
    Review,
    Violation,
    read_document,
    require_kind,
    review_structure,
)

from ._discovery import KINDS, Key

INDEX_NAME = "peppy_repository.json5"


@dataclass(frozen=True, slots=True)
class Index:
    paths: dict[Key, str]
    """Each entry that is sound."""
    review: Review


def read_index(root: Path) -> Index:
    """Raises `InvalidDocument` if the file is absent or no index at all."""
    path = root / INDEX_NAME
    if not os.path.lexists(path):
        hint = "run `peppy repo index` in the repository"
        raise InvalidDocument(
            [Violation("index-absent", "there is no index", str(path), hint=hint)]
        )
    if not (os.path.isfile(path) and is_inside(path, root)):
        message = "the index is not a file inside the repository"
        raise InvalidDocument([Violation("unreadable", message, str(path))])
    document = read_document(path)
    require_kind(document, "repository")
    review = review_structure(document, "repository")
    return Index(dict(_entries(review.sound_value())), review)


def _entries(value: dict[str, Any]) -> Iterator[tuple[Key, str]]:
    for kind in KINDS:
        for name, written in value.get(f"{kind}s", {}).items():
            for tag, entry in [(None, written)] if kind == "launcher" else written.items():
                if "path" in entry:
                    yield (kind, name if tag is None else f"{name}:{tag}"), entry["path"]


def pointer(key: Key) -> Pointer:
    """Where the index has, or would have, the path of an item."""
    kind, identity = key
    return (f"{kind}s", *identity.split(":"), "path")


def is_inside(path: Path, root: Path) -> bool:
    """Whether a path stays in the repository when its links are followed."""
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(root), ""))


def render_index(paths: Mapping[Key, str]) -> bytes:
    """In Peppy's own layout, so that the two never fight over the file."""
    value: dict[Any, Any] = {"peppy_schema": "repository/v1"}
    for key in sorted(paths, key=lambda key: (KINDS.index(key[0]), pointer(key))):
        *steps, last = pointer(key)
        parent = value
        for step in steps:
            parent = parent.setdefault(step, {})
        parent[last] = paths[key]
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return re.sub(r'(?m)^( +)"([A-Za-z_]\w*)":', r"\1\2:", f"{text}\n").encode()
