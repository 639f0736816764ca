"""Runs `peppy` as a user does."""

import secrets
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PEPPY = Path(sys.executable).with_name("peppy")


def peppy(*arguments, program=PEPPY, **options):
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def running(*command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(*arguments, program=PEPPY, **options):
    """A serving command on a free port. The process gets `url`, `urls` and its `banner`."""
    with running(program, *arguments, "--port", 0, **options) as process:
        process.banner = ""
        while "Ctrl-C" not in process.banner:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            process.banner += line
        process.urls = [word for word in process.banner.split() if word.startswith("http://")]
        process.url = process.urls[0]
        yield process


def free_port():
    """The next one is free too. Both are below those that the system gives to connections."""
    while True:
        port = 10000 + 2 * secrets.randbelow(10000)
        with suppress(OSError), ExitStack() as probes:
            for each in (port, port + 1):
                probes.enter_context(socket.create_server(("127.0.0.1", each)))
            return port
