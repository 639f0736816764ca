"""Starts processes, and finds and ends all that descend from them, also after a crash.

Each carries a mark in its environment, which its children inherit even if they leave its session.
A pid alone could by then be someone else's.
"""

import asyncio
import hashlib
import os
import signal
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .._errors import StackError
from .._token import TOKEN, TOKEN_FILE
from . import logs
from .folder import folder

MARK = "PEPPY_PROCESS_MARK"
BUILDS = "a build"
"""The name in the mark of `git` and of each `build_cmd`. No instance has a space in its id."""

Survivors = dict[int, int]
"""The session of each process that could not be ended, by its pid."""

_POLL_SECS = 0.02
_KILL_SECS = 2


def mark(name: str = "") -> str:
    """With no name, how every mark of this home begins."""
    return f"{hashlib.sha256(os.fsencode(folder().resolve())).hexdigest()[:16]}/{name}"


def inherit(variables: Iterable[tuple[bytes, bytes]]) -> None:
    """Make these the environment of this process, and so of its nodes, its builds and `git`."""
    wanted = dict(variables) | {
        b"PEPPY_HOME": bytes(folder().parent),  # Absolute, because they run in other folders.
        MARK.encode(): mark(BUILDS).encode(),
    }
    for name in os.environb.keys() - wanted.keys():
        del os.environb[name]
    os.environb.update(wanted.items() - os.environb.items())


def environment(name: str, cwd: Path, variables: Mapping[str, str]) -> dict[str, str]:
    inherited = dict(os.environ)
    # Other nodes may log their environment, and an instance's own token wins.
    if "PEPPY_MCP_SERVE_SPEC" not in variables or variables.keys() & {TOKEN, TOKEN_FILE}:
        inherited.pop(TOKEN, None)
        inherited.pop(TOKEN_FILE, None)
    merged = {"PYTHONUNBUFFERED": "1", **inherited, **variables}
    merged |= {"PWD": str(cwd), MARK: mark(name)}
    # First, so that `python` is the one that has our packages.
    merged["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path(merged)])
    return merged


async def spawn(
    command: Sequence[str], env: Mapping[str, str], log: Path
) -> asyncio.subprocess.Process:
    """In a session of its own, so that Ctrl-C reaches only the daemon, which stops in order."""
    with logs.begin(log) as output:
        try:
            return await asyncio.create_subprocess_exec(
                *command,
                cwd=env["PWD"],
                env=env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            reason = error.strerror
            if isinstance(error, FileNotFoundError) and Path(env["PWD"], command[0]).is_file():
                reason = (
                    "it needs a `./` before it, or its `#!` line names no program, "
                    "as when it ends in CRLF"
                )
            raise StackError(f"cannot run `{command[0]}`: {reason}") from None


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def created(pid: int) -> float | None:
    try:
        return psutil.Process(pid).create_time()
    except psutil.Error:
        return None


async def end(names: Collection[str] | None, sessions: Collection[int], grace: float) -> Survivors:
    """End what has one of these marks, or any mark for `None`, and what is in these sessions.

    SIGTERM comes first, and SIGKILL after `grace` seconds.
    """
    marks = None if names is None else set(map(mark, names))
    sessions = set(sessions)
    # One may fork while we look. One that is stuck in a driver, or is root's, cannot be killed.
    rounds = [(signal.SIGTERM, grace), *[(signal.SIGKILL, _KILL_SECS)] * 3]
    while (found := await asyncio.to_thread(_find, marks, sessions)) and rounds:
        number, patience = rounds.pop(0)
        signalled = []
        for process in found:
            with suppress(psutil.Error):
                process.send_signal(number)
                signalled.append(process)
        deadline = time.monotonic() + patience
        while (signalled := list(filter(_runs, signalled))) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECS)
    return {process.pid: session for process, session in found.items()}


def _find(marks: set[str] | None, sessions: set[int]) -> dict[psutil.Process, int]:
    """Each process with its session. Adds to `sessions` those whose leader is marked."""
    ours, seen = mark(), []
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            process, session, found = psutil.Process(pid), os.getsid(pid), ""
            with suppress(psutil.AccessDenied):  # As for a driver with capabilities of its own.
                found = process.environ().get(MARK, "")
            marked = found.startswith(ours) if marks is None else found in marks
            if marked and session == pid:
                sessions.add(session)
            seen.append((process, session, marked))
    return {
        p: session for p, session, marked in seen if (marked or session in sessions) and _runs(p)
    }


def _runs(process: psutil.Process) -> bool:
    try:
        # A leader is a zombie while its other threads, and its ports, still live.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False
