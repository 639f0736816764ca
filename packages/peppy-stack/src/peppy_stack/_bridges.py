"""Joins the network and finds the instance of each target, for as long as that takes."""

import logging
import threading
from collections.abc import Mapping

from peppy_schema import Contract
from peppy_wire import (
    STANDALONE_CORE_NODE,
    Address,
    Consumer,
    Network,
    RouterUnreachable,
)

from ._errors import StackError
from ._late_bridge import LateBridge
from ._links import Link, discover
from ._probes import Probes

logger = logging.getLogger("peppy.stack")

_RETRY_SECS = 0.5


class Bridges:
    """A link with no core node means `standalone-core` until its instance is found elsewhere."""

    def __init__(
        self, network: Network, contracts: Mapping[str, Contract], links: Mapping[str, Link]
    ) -> None:
        self.instances = {
            target: Address(link.core_node or STANDALONE_CORE_NODE, link.instance_id)
            for target, link in links.items()
        }
        self.by_target = {target: LateBridge() for target in links}
        self._network, self._contracts, self._links = network, contracts, links
        self._consumer: Consumer | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_trying, name="joining", daemon=True)
        self._probes = Probes(network, contracts, self.instances, self.by_target)

    def join(self, wait: bool) -> None:
        """Try once, and go on with the rest on a thread. Raises `StackError` or `WireError`."""
        try:
            if problems := self._try():
                raise StackError("\n".join(problems))
        except RouterUnreachable as error:
            if not wait:
                raise
            logger.warning("%s; serving, and waiting for it", error)
            for bridge in self.by_target.values():
                bridge.absence = str(error)
        if self._unsettled():
            self._thread.start()
        self._probes.start()

    def close(self) -> None:
        self._closed.set()
        self._probes.stop()
        if self._consumer:
            self._consumer.close()
        self._probes.join()
        if self._thread.is_alive():
            self._thread.join(0.1)

    def _keep_trying(self) -> None:
        told: set[str] = set()
        while self._unsettled() and not self._closed.wait(_RETRY_SECS):
            try:
                problems = self._try()
            except Exception as error:  # Such as Zenoh's, for a session that has just closed.
                quiet = self._closed.is_set() or isinstance(error, RouterUnreachable)
                problems = [] if quiet else [str(error)]
            for problem in set(problems) - told:
                logger.warning("%s", problem)
                told.add(problem)
        if self._closed.is_set() and self._consumer:  # It may have joined at the last moment.
            self._consumer.close()

    def _try(self) -> list[str]:
        """Bind what can be bound, and say which links are ambiguous. Blocks."""
        consumer = self._consumer = self._consumer or Consumer(self._network)
        self._probes.consumer = consumer
        problems = []
        for target, bridge in self._unsettled():
            link, contract = self._links[target], self._contracts[target]
            guess = self.instances[target]
            try:
                found = guess if link.core_node else discover(link, contract, consumer)
            except StackError as error:
                problems.append(str(error))
                bridge.absence = str(error)
                continue
            if bridge.settled:  # The guess has answered meanwhile.
                continue
            if found and found != guess and self._thread.is_alive():
                logger.warning("target `%s` is now %s", target, found)
            if not bridge.slot or found not in (None, guess):
                self.instances[target] = found or guess
                bridge.bind(consumer.bind(contract, found or guess))
            bridge.settled |= found is not None
        return problems

    def _unsettled(self) -> list[tuple[str, LateBridge]]:
        return [(target, each) for target, each in self.by_target.items() if not each.settled]
