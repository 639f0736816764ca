"""Zenoh sessions. Nothing here scouts, and only a `Router` listens."""

import json
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import zenoh
from zenoh.handlers import Callback

from ._envelopes import DUPLICATE_SAMPLE
from ._errors import WireError

DEFAULT_NAMESPACE = "local"
STANDALONE_ROUTER = "tcp/127.0.0.1:7448"
STANDALONE_CORE_NODE = "standalone-core"


@dataclass(frozen=True, slots=True)
class Network:
    """Where a stack's messages travel. Sessions in different namespaces never meet."""

    endpoints: tuple[str, ...] = (STANDALONE_ROUTER,)
    namespace: str = DEFAULT_NAMESPACE


class Router:
    """A Zenoh router inside this process, by default on a free loopback port."""

    def __init__(self, endpoint: str | None = None) -> None:
        self.endpoint = endpoint or f"tcp/127.0.0.1:{_free_port()}"
        failure = f"cannot listen on {self.endpoint}"
        if self.endpoint.endswith(":0"):
            raise WireError(f"{failure}: nodes need to know the port, so name one")
        self._session = _open(failure, mode="router", listen={"endpoints": [self.endpoint]})

    def close(self) -> None:
        close_session(self._session)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RouterUnreachable(WireError):
    pass


def open_session(network: Network) -> zenoh.Session:
    """Join as a client. Fails at once without a router, but reconnects to one that restarts."""
    retry = {"period_init_ms": 100, "period_max_ms": 1000, "period_increase_factor": 2}
    return _open(
        f"cannot reach a Zenoh router at {', '.join(network.endpoints)}",
        mode="client",
        namespace=network.namespace,
        connect={"endpoints": list(network.endpoints), "retry": retry},
        timestamping={"enabled": {"client": True}, "drop_future_timestamp": False},
    )


def close_session(session: zenoh.Session) -> None:
    """Waits a second at most: a stalled peer would hold the exit for ten, and then fail it."""

    def close() -> None:
        with suppress(zenoh.ZError):
            session.close()  # type: ignore[no-untyped-call]

    closing = threading.Thread(target=close, name="close", daemon=True)
    closing.start()
    closing.join(1)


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


def _open(failure: str, **settings: Any) -> zenoh.Session:
    settings |= {
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}, "delay": 0},
        # Shared memory leaves files behind when a process is killed.
        "transport": {"shared_memory": {"enabled": False}},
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


def _cause(error: Exception) -> str:
    """Zenoh's text, without the places in its Rust source."""
    return re.sub(r" at \S+\.rs:\d+\.?", "", str(error))


def _free_port() -> int:
    # Zenoh can listen on port 0, but does not tell which port it was given.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
