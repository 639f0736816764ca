"""A provider's process: its session, and its life under a daemon."""

import logging
import signal
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

import zenoh

from peppy_schema import Contract

from ._config import RuntimeConfig
from ._errors import WireError
from ._keys import ANY, Member
from ._provider import Provider
from ._responder import Request, declare
from ._session import Network, RouterUnreachable, close_session, direct, open_session

logger = logging.getLogger("peppy.wire")

_HOUSEKEEPING_SECS = 0.25


class Node:
    """A running instance. Use it in a `with` block, and end the block with `serve()`.

    `config` is a `RuntimeConfig`, or the instance id to take when no daemon has set
    `PEPPY_RUNTIME_CONFIG`. The node waits for its router.
    """

    def __init__(self, config: RuntimeConfig | str = "standalone") -> None:
        self.config = RuntimeConfig.from_environment(config) if isinstance(config, str) else config
        self._session = _wait_for_router(self.config.network)
        self._providers: dict[str, Provider] = {}
        self._stop = threading.Event()
        self._wake: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, safe in a signal handler.
        self._previous_handlers: dict[signal.Signals, Any] = {}
        self._last_heartbeat = time.monotonic()
        self._lifecycle("node_ready")
        self._lifecycle("shutdown")
        if self.config.node:
            heartbeat = Member.heartbeat(self.config.address.core_node)
            key = heartbeat.subscription(ANY, ANY, self.config.address)
            self._session.declare_subscriber(key, direct(self._on_heartbeat))
        threading.Thread(target=self._keep_house, name="housekeeping", daemon=True).start()

    def implement(self, contract: Contract) -> Provider:
        """Start providing a contract. Each member is live as soon as it is registered."""
        if contract.identity in self._providers:
            raise WireError(f"contract `{contract.identity}` is already implemented")
        provider = Provider(self._session, self.config.address, contract)
        self._providers[contract.identity] = provider
        return provider

    def serve(self) -> None:
        """Report healthy, then block until a signal, `stop()` or the daemon ends the node."""
        if threading.current_thread() is threading.main_thread():
            # Held until `close` ends. Launchers often repeat a signal, and the second one must
            # not kill a goal that is still bringing its hardware to rest.
            for number in stop_signals():
                previous = signal.signal(number, lambda *_: self._wake.put(None))
                self._previous_handlers.setdefault(number, previous)
        self._lifecycle("node_health")
        # A signal that comes just before the wait, or to another thread, does not interrupt it,
        # and its handler runs only once this thread does.
        while True:
            with suppress(Empty):
                return self._wake.get(timeout=_HOUSEKEEPING_SECS)

    def stop(self) -> None:
        """Make `serve()` return."""
        self._stop.set()
        self._wake.put(None)

    def close(self) -> None:
        """Cancel running goals, give them the shutdown grace to end, and leave the network."""
        self.stop()
        deadline = time.monotonic() + self.config.shutdown_grace_secs
        for provider in self._providers.values():
            provider._stop()
        for provider in self._providers.values():
            provider._join(deadline)
        close_session(self._session)
        if threading.current_thread() is threading.main_thread():
            while self._previous_handlers:
                signal.signal(*self._previous_handlers.popitem())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lifecycle(self, service: str) -> None:
        def echo(request: Request) -> None:
            request.ack()
            request.respond(request.payload)
            if service == "shutdown":
                self.stop()

        if self.config.node:
            member = Member("service", "node", *self.config.node, service)
            declare(self._session, member, self.config.address, echo)

    def _on_heartbeat(self, _: zenoh.Sample) -> None:
        self._last_heartbeat = time.monotonic()

    def _keep_house(self) -> None:
        grace = self.config.daemon_grace_secs
        while not self._stop.wait(_HOUSEKEEPING_SECS):
            for provider in list(self._providers.values()):
                provider._sweep()
            if self.config.node and time.monotonic() - self._last_heartbeat > grace:
                logger.error("no heartbeat from the daemon for %s s; shutting down", grace)
                self.stop()


def stop_signals() -> list[signal.Signals]:
    """The signals that ask for a clean stop. A closed terminal is one, unless under `nohup`."""
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def _wait_for_router(network: Network) -> zenoh.Session:
    # Zenoh can wait by itself, but then Ctrl-C does not work.
    warned = False
    while True:
        try:
            return open_session(network)
        except RouterUnreachable as error:
            if not warned:
                logger.warning("%s; waiting for it", error)
            warned = True
            time.sleep(0.25)
