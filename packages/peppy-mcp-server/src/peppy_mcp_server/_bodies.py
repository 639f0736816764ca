"""Reads request bodies under one cap on memory."""

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from ._headers import Headers
from ._jsonrpc import INTERNAL_ERROR, RpcError, invalid_request
from ._limits import MAX_BODY_BYTES, TOO_LARGE, has_room, no_room


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    async def read(self, receive: Receive, headers: Headers) -> bytes:
        """Raises `RpcError` or `ClientDisconnect`."""
        # It may have more leading zeros than `int` takes digits.
        if float(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise invalid_request(TOO_LARGE, 413)
        chunks, size, more = [], 0, True
        try:
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk, more = message.get("body", b""), message.get("more_body", False)
                chunks.append(chunk)
                size, self._held = size + len(chunk), self._held + len(chunk)
                if size > MAX_BODY_BYTES:
                    raise invalid_request(TOO_LARGE, 413)
                if not has_room(size, self._held - size):
                    raise RpcError(INTERNAL_ERROR, no_room("uploads"), status=503)
        finally:
            self._held -= size
        return b"".join(chunks)
