"""Keeps web pages out. Any page that the user visits can send requests to a loopback port."""

import re
from collections.abc import Iterable, Mapping

_LOOPBACK = (b"127.0.0.1", b"localhost", b"[::1]")
_HOST = re.compile(rb"(\[[^\]]*\]|[^:]*)(:[0-9]+)?")


class BrowserGuard:
    """`hosts` and `origins` are those that a reverse proxy adds."""

    def __init__(self, hosts: Iterable[str] = (), origins: Iterable[str] = ()) -> None:
        self._hosts = {*_LOOPBACK, *(host.lower().encode() for host in hosts)}
        self._origins = {origin.lower().rstrip("/").encode() for origin in origins}

    def objection(self, headers: Mapping[bytes, bytes]) -> str | None:
        host = headers.get(b"host", b"").lower()
        # A foreign name that resolves to loopback is how DNS rebinding gets in.
        parts = _HOST.fullmatch(host)
        if not parts or (parts[1] not in self._hosts and host not in self._hosts):
            return "the Host header is not a loopback name"
        if b"cookie" in headers:
            return "requests with cookies are refused"
        origin = headers.get(b"origin")
        if origin is not None and origin.lower() in self._origins:
            return None
        if origin is not None and origin.lower() != b"http://" + host:
            return "the Origin header is not this endpoint's own"
        if headers.get(b"sec-fetch-site", b"none").lower() not in (b"none", b"same-origin"):
            return "requests from other sites are refused"
        return None
