"""Reads request bodies under one cap on memory."""

import asyncio

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from ._headers import Headers
from ._jsonrpc import INTERNAL_ERROR, RpcError, invalid_request
from ._limits import MAX_BODY_BYTES, MAX_HELD_BYTES, SMALL_BYTES, TOO_LARGE, busy

_SILENCE_SECS = 30


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    async def read(self, receive: Receive, headers: Headers) -> bytes:
        """It counts until it is given to `release`. Raises `RpcError` or `ClientDisconnect`."""
        # It may have more leading zeros than `int` takes digits.
        if float(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise invalid_request(TOO_LARGE, 413)
        chunks, size, more = [], 0, True
        try:
            while more:
                message = await (receive() if size <= SMALL_BYTES else _in_time(receive))
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk, more = message.get("body", b""), message.get("more_body", False)
                chunks.append(chunk)
                size, self._held = size + len(chunk), self._held + len(chunk)
                if size > MAX_BODY_BYTES:
                    raise invalid_request(TOO_LARGE, 413)
                if size > SMALL_BYTES and self._held > MAX_HELD_BYTES:
                    problem = busy("256 MiB", "of requests in flight")
                    raise RpcError(INTERNAL_ERROR, problem, status=503)
        except BaseException:
            self._held -= size
            raise
        return b"".join(chunks)

    def release(self, body: bytes) -> None:
        self._held -= len(body)


async def _in_time(receive: Receive) -> Message:
    """An upload that stalls must not keep its share for ever."""
    try:
        async with asyncio.timeout(_SILENCE_SECS):
            return await receive()
    except TimeoutError:
        raise invalid_request(f"the body stalled for {_SILENCE_SECS} s", 408) from None
