"""A load generator that leaves the machine to the server, and checks every answer."""

import re
import select
import socket
import time
from itertools import cycle
from urllib.parse import urlsplit

from msgspec import json

from client import request

_LENGTH = re.compile(rb"content-length: (\d+)")
_ROOM = 2**19


class Question:
    """Decoding costs more than serving, so an answer that repeats a right one is only compared."""

    def __init__(self, url, method, is_right, **params):
        self.raw, self._is_right = request(url, method, **params), is_right
        self._size, self._head, self._tail = -1, b"", b""

    def check(self, buffer, start, end):
        if (
            end - start == self._size
            and buffer.startswith(self._head, start)
            and buffer.endswith(self._tail, start, end)
        ):
            return
        answer = bytes(buffer[start:end])
        assert self._is_right(json.decode(answer)["result"]), answer[:300]
        self._size, self._head, self._tail = len(answer), answer, b""
        if ttl := re.search(rb'"ttlMs":(\d+)', answer):  # It counts down.
            self._head, self._tail = answer[: ttl.start(1)], answer[ttl.end(1) :]


class _Connection:
    def __init__(self, url, questions):
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._questions = questions
        self._buffer = bytearray(_ROOM)
        self._view = memoryview(self._buffer)

    def ask(self):
        self._question, self._filled, self._end = next(self._questions), 0, None
        self.asked_at = time.perf_counter()
        self.socket.sendall(self._question.raw)

    def has_answer(self):
        size = self.socket.recv_into(self._view[self._filled :])
        assert size, "the connection was closed"
        self._filled += size
        if self._end is None and (head := self._buffer.find(b"\r\n\r\n", 0, self._filled)) >= 0:
            self._start = head + 4
            self._end = self._start + int(_LENGTH.search(self._buffer, 0, head)[1])
        if self._filled != self._end:
            return False
        self._question.check(self._buffer, self._start, self._end)
        return True


def latencies(url, connections, questions, seconds=1.0):
    """The seconds that each answer took. A connection asks again as soon as it is answered."""
    turns, taken = cycle(questions), []
    waiting = {
        each.socket.fileno(): each for each in (_Connection(url, turns) for _ in range(connections))
    }
    with select.epoll() as poll:
        end = time.perf_counter() + seconds
        for descriptor, connection in waiting.items():
            poll.register(descriptor, select.EPOLLIN)
            connection.ask()
        while waiting:
            ready = poll.poll(20)
            assert ready, "no answer came"
            for descriptor, _ in ready:
                if (connection := waiting[descriptor]).has_answer():
                    if (now := time.perf_counter()) < end:
                        taken.append(now - connection.asked_at)
                        connection.ask()
                    else:
                        waiting.pop(descriptor).socket.close()
    return taken


def rate(url, connections, questions, seconds=1.0):
    return len(latencies(url, connections, questions, seconds)) / seconds
