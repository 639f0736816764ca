"""Listens for updates of resources, on a thread, so that those not yet taken merge into one."""

import threading
from collections import Counter
from contextlib import closing
from typing import Self

from ._connection import ClientError, Connection, understood


class Updates:
    """Entering the block raises `ClientError` unless the server acknowledges the subscription."""

    def __init__(self, connection: Connection, uris: list[str]) -> None:
        self.counts: Counter[str] = Counter()
        self.changed = threading.Event()
        """Set by each update, and by the end of the stream."""
        self.ending: ClientError | None = None
        self._connection, self._uris = connection, uris
        self._started = threading.Event()

    def __enter__(self) -> Self:
        wanted = {"notifications": {"resourceSubscriptions": self._uris}}
        self._reply = self._connection.send("subscriptions/listen", wanted, patient=True)
        threading.Thread(target=self._listen, name="updates", daemon=True).start()
        if not self._started.wait(self._connection.timeout) or self.ending:
            error = self.ending or ClientError("the server does not acknowledge a subscription")
            self._reply.interrupt()
            raise error
        return self

    def __exit__(self, *_: object) -> None:
        self._reply.interrupt()

    def _listen(self) -> None:
        try:
            with closing(self._reply), understood():
                for message in self._reply:
                    if message.get("method") == "notifications/resources/updated":
                        self.counts[message["params"]["uri"]] += 1
                        self.changed.set()
                    if "result" not in message:
                        self._started.set()
            self.ending = ClientError("the server has ended the stream of updates")
        except ClientError as error:
            self.ending = error
        self._started.set()
        self.changed.set()
