"""Where a repository is: a folder, or a git URL."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import unquote

from ._home import RepositoryError

_URL = re.compile(r"\w[\w+.-]*://|[\w.-]+@[\w.-]+:|[\w.-]+:.*(/|\.git$)")
# A password may hold anything, and a query may hold a token.
_CREDENTIALS = re.compile(r"(?<=://)([^/@\n]*:.*|[^/\s]*)@|\?\w+=[^\s'\"]*")


@dataclass(frozen=True, slots=True)
class Source:
    type: Literal["fs", "git"]
    location: str
    """An absolute path or a URL."""
    ref: str | None = None

    @classmethod
    def parse(cls, written: str, ref: str | None = None) -> Self:
        """A URL is a git source. So is a folder that is given a `ref`, or is a bare repository."""
        if not os.path.exists(written):
            written = written.strip()
        if not written:
            raise RepositoryError("the source is empty; give a folder or a git URL")
        ref = ref and ref.strip()
        if _URL.match(written) and not os.path.exists(written):
            return cls("git", written, ref)
        path = os.path.abspath(os.path.expanduser(written))
        bare = os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects")
        return cls("git" if bare or ref is not None else "fs", path, ref)

    @classmethod
    def from_json(cls, written: dict[str, Any]) -> Self:
        if written["type"] == "fs":
            return cls("fs", os.path.normpath(os.path.expanduser(written["path"])))
        return cls("git", written["url"], written.get("ref"))

    def to_json(self) -> dict[str, str]:
        written = {"type": self.type, "path" if self.type == "fs" else "url": self.location}
        return written if self.ref is None else written | {"ref": self.ref}

    def path_to(self, folder: "Source") -> str | None:
        """The way from this source's root to a folder source that lies within it."""
        if folder.type == "fs" and self._local and folder._local:
            inner, outer = Path(folder._local), Path(self._local)
            if inner.is_relative_to(outer):
                return str(inner.relative_to(outer))
        return None

    def covers(self, other: "Source") -> bool:
        """Whether excluding this excludes `other`: all in a folder, or any ref of a URL."""
        if self.type == "fs":
            return bool(other._local and self.path_to(Source("fs", other._local)))
        mine, theirs = (
            (s._local or s.location).rstrip("/").removesuffix(".git") for s in (self, other)
        )
        return other.type == "git" and mine == theirs and self.ref in (None, other.ref)

    def is_same(self, other: "Source") -> bool:
        return self.covers(other) and other.covers(self)

    @property
    def _local(self) -> str | None:
        """Its real path, if it is on this machine."""
        if self.type == "fs" or os.path.isabs(self.location):
            return os.path.realpath(self.location)
        path = self.location.removeprefix("file://")
        return None if path == self.location else os.path.realpath(unquote(path))

    def label(self, path: str) -> str:
        """How a report names one of its files."""
        return f"{redacted(self.location).rstrip('/')}/{path}"

    def __str__(self) -> str:
        return redacted(self.location) + (f" at {self.ref}" if self.ref else "")


def redacted(text: str) -> str:
    """Without the user name and password of any URL, either of which may be a token."""
    return _CREDENTIALS.sub("", text)
