"""Checks the settings of a network without joining it."""

import json
import re

import zenoh

from ._errors import WireError

# Zenoh takes any address here, and then fails to connect as if the router were away.
_WITH_PORT = re.compile(r"(?:tcp|udp|tls|quic|ws)/(?:[^\s/:]+|\[[^\s/]+\]):(\d{1,5})(?:[?#].*)?")
_WITH_PATH = ("unixsock-stream/", "unixpipe/", "serial/", "vsock/")


def check_endpoint(endpoint: str) -> None:
    """Raises `WireError`."""
    with_port = _WITH_PORT.fullmatch(endpoint)
    fits = 0 < int(with_port[1]) < 2**16 if with_port else endpoint.startswith(_WITH_PATH)
    if not (fits and _zenoh_takes({"connect": {"endpoints": [endpoint]}})):
        raise WireError(f"bad Zenoh endpoint {endpoint!r}: write one like `tcp/127.0.0.1:7448`")


def check_namespace(namespace: str) -> None:
    """Raises `WireError`."""
    if not _zenoh_takes({"namespace": namespace}):
        raise WireError(
            f"bad Zenoh namespace {namespace!r}: write one like `local`, "
            "with no `*`, `$`, `?` or `#` and no empty segment"
        )


def _zenoh_takes(settings: dict[str, object]) -> bool:
    try:
        zenoh.Config.from_json5(json.dumps(settings))
    except zenoh.ZError:
        return False
    return True
