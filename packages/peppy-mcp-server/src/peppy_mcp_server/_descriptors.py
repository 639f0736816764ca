"""Standard input and output as a socket that an event loop can use.

Threads copy the bytes, since the loop cannot wait on a file, and making a pipe or a terminal
non-blocking would do so for every process that shares it.
"""

import os
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CHUNK = 2**18


@contextmanager
def private_stdout() -> Iterator[int]:
    """A descriptor for standard output. What anything else prints there goes to standard error."""
    print(end="", flush=True)
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield output
    finally:
        print(end="", flush=True)
        os.dup2(output, 1)
        os.close(output)


def as_socket(source: int, output: int) -> tuple[socket.socket, threading.Thread]:
    """The socket, and the thread that ends once it is closed and all its output is written.

    Reading it ends with the input, or when nobody holds the other end of the output.
    """
    ours, theirs = socket.socketpair()
    _start(os.dup(source), theirs.dup(), inward=True)
    return ours, _start(os.dup(output), theirs, inward=False)


def _start(descriptor: int, end: socket.socket, inward: bool) -> threading.Thread:
    def run() -> None:
        with end, suppress(OSError):
            try:
                _copy(*((descriptor, end.fileno()) if inward else (end.fileno(), descriptor)))
            finally:
                os.close(descriptor)
                end.shutdown(socket.SHUT_WR if inward else socket.SHUT_RDWR)

    thread = threading.Thread(target=run, name="stdio", daemon=True)
    thread.start()
    return thread


def _copy(source: int, to: int) -> None:
    """Until either side closes, also in silence. Both may be blocking or not."""
    readable, writable = select.poll(), select.poll()
    readable.register(source, select.POLLIN)
    readable.register(to, 0)  # A hang-up is always reported.
    writable.register(to, select.POLLOUT)
    while to not in dict(readable.poll()) and (chunk := memoryview(os.read(source, _CHUNK))):
        while chunk:
            try:
                chunk = chunk[os.write(to, chunk) :]
            except BlockingIOError:
                writable.poll()
