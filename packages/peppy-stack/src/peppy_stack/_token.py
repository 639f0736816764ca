"""Where the bearer token comes from. No message here may quote it."""

import os
import re
from pathlib import Path

from ._errors import StackError

TOKEN, TOKEN_FILE = "PEPPY_MCP_TOKEN", "PEPPY_MCP_TOKEN_FILE"

_MAX_LENGTH = 4096


def configured_token(file: str | os.PathLike[str] | None = None) -> str | None:
    """From `file`, or else the environment. One that is set but unusable is a `StackError`."""
    if file is None and TOKEN in os.environ:
        if TOKEN_FILE in os.environ:
            raise StackError(f"set {TOKEN} or {TOKEN_FILE}, not both")
        return check_token(os.environ[TOKEN].strip(), TOKEN)
    if file is None and (file := os.environ.get(TOKEN_FILE)) is None:
        return None
    try:
        with Path(file).open(encoding="utf-8-sig", errors="replace") as text:
            return check_token(text.read(2 * _MAX_LENGTH).strip(), f"the token file {file}")
    except OSError as error:
        raise StackError(f"cannot read the token file {file}: {error.strerror}") from None


def launch_environment() -> dict[bytes, bytes]:
    """This one, for a server that runs in another folder. Raises `StackError` as above."""
    environment = dict(os.environb)
    if configured_token() and TOKEN_FILE in os.environ:
        environment[TOKEN_FILE.encode()] = os.fsencode(os.path.abspath(os.environ[TOKEN_FILE]))
    return environment


def with_token_of(source: dict[bytes, bytes], base: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """The environment `base`, in which a token of `source` replaces its own."""
    names = {TOKEN.encode(), TOKEN_FILE.encode()}
    given = {name: source[name] for name in names & source.keys()}
    return {name: value for name, value in base.items() if not (given and name in names)} | given


def check_token(token: str, source: str) -> str:
    if not token:
        raise StackError(f"{source} is empty")
    if len(token) > _MAX_LENGTH or not re.fullmatch("[!-~]+", token):
        problem = f"must be one word of at most {_MAX_LENGTH} visible ASCII characters"
        raise StackError(f"{source} {problem}")
    return token
