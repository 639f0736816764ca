"""This machine's name, and how it meets the daemons of others."""

import ipaddress
import re
import socket
from pathlib import Path

import msgspec
from msgspec import Struct

from peppy_validate import RepositoryError, write_atomically

from .._errors import StackError
from .folder import folder, private_folder

DEFAULT_PORT = 7449


class Place(Struct):
    """Where a daemon listens: for the stack's messages on `port`, and for orders on the next."""

    host: str
    port: int

    @classmethod
    def parse(cls, written: str) -> "Place":
        # Zenoh cannot verify a certificate against an IPv6 address.
        found = re.fullmatch(r"([A-Za-z0-9.-]+)(?::([0-9]{1,5}))?", written)
        if not found or not 0 < (port := int(found[2] or DEFAULT_PORT)) < 65535:
            raise StackError(
                f"`{written}` is not HOST or HOST:PORT, with a name or an IPv4 address, "
                "and a port from 1 to 65534"
            )
        if found[1] == "0.0.0.0":
            raise StackError(f"`{written}` names no machine; give the address that others use")
        return cls(found[1].lower(), port)

    @property
    def ip(self) -> ipaddress.IPv4Address | None:
        try:
            return ipaddress.IPv4Address(self.host)
        except ValueError:
            return None

    @property
    def bound(self) -> "Place":
        """On its own machine, a name often resolves to an address that no other can reach."""
        if self.ip:
            return self
        return Place("127.0.0.1" if self.host == "localhost" else "0.0.0.0", self.port)

    @property
    def messages(self) -> str:
        return f"tls/{self.host}:{self.port}"

    @property
    def control(self) -> str:
        return f"{self.host}:{self.port + 1}"


class Federation(Struct):
    name: str
    authority: str
    certificate: str
    key: str
    listen: Place | None = None
    peers: dict[str, Place] = {}
    format: int = 1

    @classmethod
    def load(cls) -> "Federation | None":
        try:
            return msgspec.json.decode(_path().read_bytes(), type=cls)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise StackError(
                f"cannot read {_path()}: {error}; run `peppy service federate` again"
            ) from None

    def save(self) -> None:
        private_folder()
        try:
            write_atomically(_path(), msgspec.json.format(msgspec.json.encode(self)), 0o600)
        except RepositoryError as error:
            raise StackError(str(error)) from None


def core_node_name() -> str:
    """The name that `peppy service federate` gave this machine, or else its host name."""
    federation = Federation.load()
    return federation.name if federation else host_name()


def host_name() -> str:
    return re.sub("[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])[:63] or "localhost"


def leave_federation() -> None:
    """Delete this machine's certificate and its list of peers."""
    _path().unlink(missing_ok=True)


def _path() -> Path:
    return folder() / "federation.json"
