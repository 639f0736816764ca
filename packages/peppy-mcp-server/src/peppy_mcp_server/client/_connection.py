"""One request, one HTTP connection.

So nothing is ever sent again on finding a connection closed. `http.client` also heeds no proxy
variable and follows no redirect, so the token goes only where the URL says.
"""

import base64
import http.client
import ipaddress
import json
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from .._revision import CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION, REVISION, TASKS

TIMEOUT_SECS = 10.0

_META = {
    PROTOCOL_VERSION: REVISION,
    CLIENT_INFO: {"name": "peppy", "version": "1"},
    CAPABILITIES: {"elicitation": {"form": {}}, "extensions": {TASKS: {}}},
}
_MAX_BYTES = 2**29  # A provider's largest message, in base64.


class ClientError(Exception):
    """Its text is meant for a person, and may quote the server."""


class NotConnected(ClientError):
    """Nothing was sent."""


class ServerError(ClientError):
    """The server answered with a JSON-RPC error."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def check_url(url: str) -> SplitResult:
    """Raises `ClientError`."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc:
            raise ClientError("a URL takes no user or password; an endpoint takes a bearer token")
        usable = parts.hostname and parts.port != 0 and re.fullmatch("[!-~]+", url)
        if parts.scheme in ("http", "https") and usable:
            return parts
    raise ClientError(f"{url!r} is not a URL like http://127.0.0.1:8900/NAME/TAG/mcp")


@contextmanager
def understood() -> Iterator[None]:
    """Around what takes an answer apart, which any server may have written."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
        problem = f"{type(error).__name__}: {error}"
        raise ClientError(f"the server's answer does not fit MCP {REVISION} ({problem})") from None


class Connection:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._url, self._token, self.timeout = check_url(url), token, timeout
        self._tls = ssl.create_default_context() if self._url.scheme == "https" else None
        if token and not (self._tls or _is_loopback(self._url.hostname or "")):
            raise ClientError(
                f"the token would travel in the clear to {self._url.netloc}; "
                "use https, or an SSH tunnel to 127.0.0.1"
            )

    def request(self, method: str, params: dict[str, Any], *, patient: bool = False) -> Any:
        """The result. A `patient` request waits for as long as the server takes."""
        with closing(self.send(method, params, patient=patient)) as reply:
            for message in reply:
                if "result" in message:
                    return message["result"]
        raise ClientError(f"{self._url.netloc} ended its response without an answer")

    def send(self, method: str, params: dict[str, Any], *, patient: bool) -> "Reply":
        message: dict[str, Any] = {"jsonrpc": "2.0", "id": 1, "method": method}
        message["params"] = params | {"_meta": _META | params.get("_meta", {})}
        try:
            body = json.dumps(message, allow_nan=False, separators=(",", ":")).encode()
        except (ValueError, RecursionError) as error:
            raise NotConnected(f"the arguments cannot be written as JSON: {error}") from None
        connection = self._connect()
        if patient:
            connection.sock.settimeout(None)
        reply = Reply(connection, self._url, bool(self._token))
        target = self._url._replace(scheme="", netloc="", fragment="").geturl() or "/"
        with suppress(OSError):  # A server that refuses early may still have said why.
            connection.request("POST", target, body, self._headers(method, params))
        return reply

    def _connect(self) -> http.client.HTTPConnection:
        where = self._url.netloc
        connection = (
            http.client.HTTPSConnection(where, timeout=self.timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(where, timeout=self.timeout)
        )
        try:
            connection.connect()
        except ConnectionRefusedError:
            raise NotConnected(f"no server listens at {where}") from None
        except (OSError, UnicodeError) as error:
            connection.close()
            raise NotConnected(f"cannot connect to {where}: {error}") from None
        return connection

    def _headers(self, method: str, params: dict[str, Any]) -> dict[str, str]:
        headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": REVISION,
            "Mcp-Method": method,
        }
        if name := params.get("name") or params.get("uri") or params.get("taskId"):
            encoded = f"=?base64?{base64.b64encode(name.encode()).decode()}?="
            headers["Mcp-Name"] = name if re.fullmatch("[!-<>-~]+", name) else encoded
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        return headers


class Reply:
    """The messages that answer one request. An error among them is raised."""

    def __init__(
        self, connection: http.client.HTTPConnection, url: SplitResult, has_token: bool
    ) -> None:
        self._connection, self._socket = connection, connection.sock
        self._url, self._has_token = url, has_token

    def __iter__(self) -> Iterator[dict[str, Any]]:
        try:
            with self._connection.getresponse() as response:
                self._check(response)
                for body in _bodies(response):
                    yield self._message(body, response)
        except TimeoutError:
            raise ClientError(f"{self._url.netloc} does not answer") from None
        except (OSError, http.client.HTTPException) as error:
            raise ClientError(f"lost the connection to {self._url.netloc}: {error!r}") from None

    def interrupt(self) -> None:
        """Ends the wait of another thread, which is the one to close it."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()

    def _check(self, response: http.client.HTTPResponse) -> None:
        if response.status == 401:
            needed = "needs its token: give --token-file, or set PEPPY_MCP_TOKEN"
            raise ServerError(
                401, f"the endpoint {'refuses this token' if self._has_token else needed}"
            )
        if 300 <= response.status < 400:
            where = response.getheader("Location", "")
            raise ClientError(f"the server redirects to {where!r}, which is not followed")

    def _message(self, body: bytearray, response: http.client.HTTPResponse) -> dict[str, Any]:
        try:
            message = json.loads(body)
        except (ValueError, RecursionError):
            message = None
        match message:
            case {"jsonrpc": "2.0", "error": {"code": int(code), "message": str(text)}}:
                status = "" if response.status == 200 else f"HTTP {response.status}: "
                raise ServerError(code, status + text)
            case {"jsonrpc": "2.0"}:
                return dict(message)
        raise ClientError(f"{self._url.geturl()} answers HTTP {response.status}, and not with MCP")


def _bodies(response: http.client.HTTPResponse) -> Iterator[bytearray]:
    """The one JSON body, or the data of each event."""
    data = bytearray()
    if response.headers.get_content_type() != "text/event-stream":
        while chunk := response.read(2**20):
            _add(data, chunk)
        yield data
        return
    while line := response.readline(_MAX_BYTES):
        if line.startswith(b"data:"):
            _add(data, line[5:])
        elif line.isspace() and data.strip():
            yield data
            data = bytearray()


def _add(data: bytearray, more: bytes) -> None:
    data += more
    if len(data) > _MAX_BYTES:
        raise ClientError(f"the server's answer is above the limit of {_MAX_BYTES >> 20} MiB")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
