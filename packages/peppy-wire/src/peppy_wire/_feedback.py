"""The feedback of one goal, on its way from Zenoh's thread to the event loop."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable

import zenoh

from peppy_schema import Message

from . import _envelopes as envelopes
from ._errors import BadMessage
from ._loop import call_soon
from ._session import bounded, is_message

logger = logging.getLogger("peppy.wire")

# Feedback is decoded on the loop, where neither a flood nor one huge message may delay a cancel.
_MAX_WAITING = 256
_MAX_BYTES = 2**20


class Feedback:
    def __init__(
        self, sender: str, decode: Callable[[bytes], Message], deliver: Callable[[Message], None]
    ) -> None:
        self._sender, self._decode, self._deliver = sender, decode, deliver
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[zenoh.ZBytes] = deque(maxlen=_MAX_WAITING)
        self._scheduled = False
        self._dropped, self._reason = 0, ""

    def on_sample(self, sample: zenoh.Sample) -> None:
        if len(sample.payload) != len(envelopes.END_OF_FEEDBACK) and is_message(sample):
            self._waiting.append(sample.payload)
            if not self._scheduled:
                self._scheduled = True
                call_soon(self._loop, self._take_turn)

    async def end(self) -> None:
        """Deliver what came before the result, and say what was dropped."""
        while self._waiting:
            await asyncio.sleep(0)
        if self._dropped:
            text = "dropped %d feedback messages of %s; the last: %s"
            logger.warning(text, self._dropped, self._sender, self._reason)

    def _take_turn(self) -> None:
        self._scheduled = False
        if self._waiting:
            self._scheduled = True
            self._loop.call_soon(self._take_turn)
            self._take_one()

    def _take_one(self) -> None:
        try:
            message = self._decode(bounded(self._waiting.popleft(), _MAX_BYTES))
        except BadMessage as error:
            self._dropped, self._reason = self._dropped + 1, str(error)
        else:
            self._deliver(message)
