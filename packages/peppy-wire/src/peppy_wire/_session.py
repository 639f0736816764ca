"""Zenoh sessions. Nothing here scouts, and only a `Router` listens."""

import base64
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import zenoh
from zenoh.handlers import Callback

from ._envelopes import DUPLICATE_SAMPLE
from ._errors import BadMessage, WireError

DEFAULT_NAMESPACE = "local"
STANDALONE_ROUTER = "tcp/127.0.0.1:7448"
STANDALONE_CORE_NODE = "standalone-core"
TLS_OPEN_SECS = 3
MAX_PAYLOAD_BYTES = 256 * 2**20  # Holds a frame of 64 megapixels at four bytes each.

_CLOSE_SECS = 0.6
_CLOSING = "closing a Zenoh session"
_RETRY = {"period_init_ms": 100, "period_max_ms": 1000, "period_increase_factor": 2}

# Never freed, even once closed. Freeing one holds the GIL and waits for a thread of Zenoh's, which
# may be waiting for the GIL: all of the process then stands still for 10 s, and loses its links.
_router_sessions: list[zenoh.Session] = []


@dataclass(frozen=True, slots=True)
class Network:
    """Where a stack's messages travel. Sessions in different namespaces never meet."""

    endpoints: tuple[str, ...] = (STANDALONE_ROUTER,)
    namespace: str = DEFAULT_NAMESPACE


@dataclass(frozen=True, slots=True)
class Credentials:
    """For mutual TLS, as PEM. Each end takes only a certificate that `authority` signed."""

    authority: str
    certificate: str
    key: str = field(repr=False)


class Router:
    """A Zenoh router inside this process, by default on a free loopback port.

    With `credentials` it can `also_listen` on `tls/` endpoints, and `connect` to those of other
    routers, which need not be up yet.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        credentials: Credentials | None = None,
        also_listen: Sequence[str] = (),
        connect: Sequence[str] = (),
    ) -> None:
        self.endpoint = endpoint or f"tcp/127.0.0.1:{_free_port()}"
        endpoints = [self.endpoint, *also_listen]
        failure = f"cannot listen on {' and '.join(endpoints)}"
        if self.endpoint.endswith(":0"):
            raise WireError(f"{failure}: nodes need to know the port, so name one")
        self._session = _open(
            failure,
            credentials,
            mode="router",
            listen={"endpoints": endpoints},
            connect={"endpoints": list(connect), "retry": _RETRY},
        )
        _router_sessions.append(self._session)

    def close(self) -> None:
        close_session(self._session)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RouterUnreachable(WireError):
    pass


def open_session(network: Network, credentials: Credentials | None = None) -> zenoh.Session:
    """Join as a client. Fails at once without a router, but reconnects to one that restarts."""
    return _open(
        f"cannot reach a Zenoh router at {', '.join(network.endpoints)}",
        credentials,
        mode="client",
        namespace=network.namespace,
        connect={"endpoints": list(network.endpoints), "retry": _RETRY},
        timestamping={"enabled": {"client": True}, "drop_future_timestamp": False},
    )


def close_session(*sessions: zenoh.Session) -> None:
    """Waits only briefly: a stalled peer would hold the exit for 10 s, and then fail it."""

    def close(session: zenoh.Session) -> None:
        with suppress(zenoh.ZError):
            session.close()  # type: ignore[no-untyped-call]

    threads = [
        threading.Thread(target=close, name=_CLOSING, args=[each], daemon=True) for each in sessions
    ]
    deadline = time.monotonic() + _CLOSE_SECS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


def still_closing() -> bool:
    """Whether a stalled peer still holds a thread inside Zenoh.

    If that thread returns while Python shuts down, the process aborts.
    """
    return any(thread.name == _CLOSING for thread in threading.enumerate())


def bounded(payload: zenoh.ZBytes, max_bytes: int = MAX_PAYLOAD_BYTES) -> bytes:
    """A copy of the payload. Raises `BadMessage`, before copying, if it is too large."""
    if len(payload) > max_bytes:
        raise BadMessage(f"its payload of {len(payload)} bytes is above the limit of {max_bytes}")
    return payload.to_bytes()


def direct(
    callback: Callable[[Any], Any], drop: Callable[[], Any] | None = None
) -> "Callback[Any]":
    """Runs on Zenoh's own thread, so it must be brief. The default starts a thread each time."""
    return Callback(callback, drop, indirect=False)


def as_bytes(data: zenoh.ZBytes | None) -> bytes:
    return b"" if data is None else data.to_bytes()


def is_message(sample: zenoh.Sample) -> bool:
    duplicate = as_bytes(sample.attachment).startswith(DUPLICATE_SAMPLE)
    return sample.kind == zenoh.SampleKind.PUT and not duplicate


def _open(failure: str, credentials: Credentials | None, **settings: Any) -> zenoh.Session:
    _keep_freed_memory()
    settings |= {
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}, "delay": 0},
        # Shared memory leaves files behind when a process is killed.
        "transport": {"shared_memory": {"enabled": False}},
    }
    if credentials:
        settings["transport"] |= {
            "link": {"tls": _tls(credentials)},
            "unicast": {"open_timeout": TLS_OPEN_SECS * 1000},
        }
    try:
        config = zenoh.Config.from_json5(json.dumps(settings))
    except zenoh.ZError as error:
        raise WireError(f"bad Zenoh endpoint or namespace: {_cause(error)}") from None
    try:
        return zenoh.open(config)
    except zenoh.ZError as error:
        if settings["mode"] == "client":
            raise RouterUnreachable(failure) from None
        raise WireError(f"{failure}: {_cause(error)}") from None


@cache
def _keep_freed_memory() -> None:
    """Or each large message pays for fresh pages, which takes ten times as long as its copies.

    glibc keeps up to twice the largest block that it has unmapped, if that is below 32 MiB
    (mallopt(3), on `M_MMAP_THRESHOLD`). This one is never touched, so it takes no memory.
    """
    bytes(12 * 2**20)  # Twice this holds the three copies of a 1080p frame.


def _tls(credentials: Credentials) -> dict[str, Any]:
    pems = {"root_ca_certificate": credentials.authority}
    for end in ("listen", "connect"):
        pems[f"{end}_certificate"] = credentials.certificate
        pems[f"{end}_private_key"] = credentials.key
    encoded = {
        f"{key}_base64": base64.b64encode(pem.encode()).decode() for key, pem in pems.items()
    }
    # Zenoh's client also trusts the public authorities, so the name must be checked too.
    return {**encoded, "enable_mtls": True, "verify_name_on_connect": True}


def _cause(error: Exception) -> str:
    """Zenoh's text, without the places in its Rust source."""
    return re.sub(r" at \S+\.rs:\d+\.?", "", str(error))


def _free_port() -> int:
    # Zenoh can listen on port 0, but does not tell which port it was given.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
