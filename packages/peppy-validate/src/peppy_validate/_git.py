"""Gets one commit of a git source, with the `git` program and the user's own credentials."""

import os
import re
import select
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ._home import RepositoryError
from ._index import is_inside
from ._source import Source, redacted

_SILENCE_SECS = 60

# Set when a git hook runs us; they would turn our commands on the user's own checkout.
_LOCAL_VARIABLES = re.compile(
    r"GIT_(\w*(DIR|DIRECTORY|DIRECTORIES)|WORK_TREE|INDEX_FILE|SHALLOW_FILE|NAMESPACE|PREFIX)"
)

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "maintenance.auto=false",
    # Else git takes in a few large files without a word, which would look like a silent server.
    "fetch.unpackLimit=1",
    # So that git's HTTP helper ends too, when we give up on a silent server.
    "http.lowSpeedLimit=1",
    f"http.lowSpeedTime={_SILENCE_SECS}",
)

# A pin is the hash of the committed bytes, whatever this user's git would convert.
_NO_CONVERSION = "* -text -eol -filter -ident -working-tree-encoding\n"

Progress = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Checkout:
    """Where any machine can get a document, and the files around it."""

    url: str
    commit: str
    path: str
    """From the root of the repository."""

    def fetch(self, folder: Path) -> None:
        """Put the commit's files into the empty `folder`. Raises `RepositoryError`."""
        check_out(Source("git", self.url, self.commit), folder, lambda _: None)

    def file_in(self, folder: Path) -> Path:
        """The document among the fetched files. Raises `RepositoryError`."""
        if not is_inside(file := folder / self.path, folder):
            raise RepositoryError(f"{self.path} leaves its repository")
        return file

    def for_another_machine(self) -> "Checkout":
        """Without a token in the URL. The user name in an ssh URL is no secret, and is needed."""
        url = redacted(self.url)
        if user := re.match(r"(?i)[a-z+]*ssh[a-z+]*://([^/:@]+)(:.*)?@", self.url):
            url = url.replace("://", f"://{user[1]}@", 1)
        return replace(self, url=url)

    def __str__(self) -> str:
        return f"{redacted(self.url)} at {self.commit[:12]}"


def is_at(source: Source, commit: str, folder: Path) -> bool:
    """Whether the ref still names `commit`, which costs less to ask than to fetch."""
    if source.ref == commit:
        return True
    ref = source.ref or "HEAD"
    answer = _git(folder, "ls-remote", "--", source.location, ref, f"{ref}^{{}}")
    commits = {name: found for found, name in re.findall(r"(\w+)\t(\S+)", answer)}
    # In the order in which a fetch tries them. `^{}` is the commit behind a tag.
    names = (f"{at}{ref}{peel}" for at in ("", "refs/tags/", "refs/heads/") for peel in ("^{}", ""))
    return next((commits[name] for name in names if name in commits), None) == commit


def check_out(source: Source, folder: Path, on_progress: Progress) -> str:
    """Put the source's files into the empty `folder`, and give their commit."""
    _git(folder, "init", "--quiet", "--template=")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_text(_NO_CONVERSION)
    options = ("--depth=1", "--no-tags", "--no-recurse-submodules", "--progress")
    ref = source.ref or "HEAD"
    try:
        _git(folder, "fetch", *options, "--", source.location, ref, on_progress=on_progress)
    except RepositoryError as error:
        if re.fullmatch("[0-9a-f]{7,39}", ref):
            raise RepositoryError(f"{error}; a commit needs its full hash") from None
        raise
    _git(folder, "checkout", "--progress", "--detach", "FETCH_HEAD", on_progress=on_progress)
    return _git(folder, "rev-parse", "HEAD").split()[-1]


def ask_git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    """The exact output of a command that only reads a checkout."""
    with _start(folder, arguments, subprocess.PIPE, subprocess.PIPE) as process:
        output, complaint = process.communicate(given)
    if process.returncode:
        raise _failure(complaint.decode(errors="replace"))
    return output


def _start(
    folder: Path, arguments: tuple[str, ...], stdin: int, stderr: int
) -> "subprocess.Popen[bytes]":
    environment = {k: v for k, v in os.environ.items() if not _LOCAL_VARIABLES.fullmatch(k)}
    try:
        return subprocess.Popen(
            ["git", *(f for setting in _SETTINGS for f in ("-c", setting)), *arguments],
            cwd=folder,
            env=environment | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    except OSError as error:
        raise RepositoryError(f"cannot run `git`: {error.strerror}") from None


def _git(folder: Path, *arguments: str, on_progress: Progress = lambda _: None) -> str:
    """All that the command printed."""
    process = _start(folder, arguments, subprocess.DEVNULL, subprocess.STDOUT)
    output = bytearray()
    with process:
        assert process.stdout
        try:
            while select.select([process.stdout], [], [], _SILENCE_SECS)[0]:
                if not (chunk := os.read(process.stdout.fileno(), 65536)):
                    process.wait()
                    break
                output += chunk
                if meters := re.findall(rb"[A-Z][a-z ]+: +\d+%[^\r\n]*", chunk):
                    on_progress(meters[-1].decode(errors="replace").strip())
            else:
                raise RepositoryError(f"git got no answer for {_SILENCE_SECS} s")
        finally:
            process.kill()
    text = output.decode(errors="replace")
    if process.returncode:
        raise _failure(text)
    return text


def _failure(text: str) -> RepositoryError:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    reason = [line for line in lines if not re.match(r"(remote: )?[A-Z][a-z ]+: +\d", line)]
    return RepositoryError(f"git failed: {redacted(' '.join(reason))[:1000]}")
