"""Reports each target whose provider does not answer, with the likely cause.

A wrong router, namespace or instance id raises nothing in Zenoh: all is just silent.
"""

import logging
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from peppy_schema import Contract
from peppy_wire import Address, Consumer, Found, Network, Survey, WireError, can_be_probed

from ._late_bridge import LateBridge

logger = logging.getLogger("peppy.stack")

_ROUND_SECS = 1.0
_REST_ROUNDS = 5  # After an answer.
_MISSES = 2  # One may only mean that the provider is starting, or that the stack is stopping.
_SURVEY_SECS = 30.0  # A survey costs a connection, and may draw the frames of every camera.
_MAX_NAMED = 10


@dataclass(slots=True)
class _State:
    answered: bool = False
    published: bool = False
    misses: int = 0
    next_probe: float = 0.0
    next_survey: float = 0.0
    report: str = ""


class Probes:
    """A thread of its own probes, so that no request ever waits for it."""

    def __init__(
        self,
        network: Network,
        contracts: Mapping[str, Contract],
        instances: Mapping[str, Address],
        bridges: Mapping[str, LateBridge],
    ) -> None:
        self.consumer: Consumer | None = None
        """`None` until the router has been reached."""
        self._network, self._contracts = network, contracts
        self._instances, self._bridges = instances, bridges
        self._states = {target: _State() for target in bridges}
        self._survey: Survey | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="probing", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()

    def join(self) -> None:
        """Once the consumer is closed. A thread that leaves Zenoh as Python exits aborts it."""
        if survey := self._survey:
            survey.close()
        if self._thread.is_alive():
            self._thread.join(0.2)

    def _run(self) -> None:
        while not self._stopped.wait(_ROUND_SECS):
            try:
                due = [target for target in self._states if self._is_due(target)]
                if due and not self._stopped.is_set():
                    self._explain(due)
            except Exception:  # Zenoh's, for a session that has just closed.
                logger.debug("a round of probes failed", exc_info=True)

    def _is_due(self, target: str) -> bool:
        """Probe the target, and say whether its silence needs explaining now."""
        state, bridge = self._states[target], self._bridges[target]
        if not self._is_there(target):
            state.misses += 1
            return state.misses >= _MISSES and time.monotonic() >= state.next_survey
        if state.report:
            logger.warning("target `%s` (%s) answers now", target, self._instances[target])
        state.misses, state.next_survey, state.report = 0, 0.0, ""
        bridge.silence, bridge.heard = None, False
        return False

    def _is_there(self, target: str) -> bool:
        state, heard = self._states[target], self._bridges[target].heard
        state.published |= heard
        if state.answered and (heard or time.monotonic() < state.next_probe):
            return True
        if self.consumer and self.consumer.probe(self._contracts[target], self._instances[target]):
            state.answered, state.next_probe = True, time.monotonic() + _REST_ROUNDS * _ROUND_SECS
            return True
        # It may serve only topics, and those may be silent for long.
        return state.published and not state.answered

    def _explain(self, targets: list[str]) -> None:
        try:
            survey = self._survey = Survey(self._network)
        except WireError as error:
            for target in targets:
                self._report(target, "the router", str(error))
                self._bridges[target].silence = None  # The bridge knows that, and when it ends.
            return
        try:
            found: dict[str, set[Found]] = {}
            for target in targets:
                contract, address = self._contracts[target], self._instances[target]
                if contract.identity not in found and not self._stopped.is_set():
                    found[contract.identity] = survey.instances(contract)
                instances = found.get(contract.identity, set())
                if Found(self._network.namespace, address) not in instances:  # It has just come.
                    cause = self._cause(target, instances)
                    self._report(target, cause, _listing(contract, instances, self._network))
                    self._states[target].next_survey = time.monotonic() + _SURVEY_SECS
        finally:
            self._survey = None
            survey.close()

    def _cause(self, target: str, found: Collection[Found]) -> str:
        if self._states[target].answered:
            return "it has stopped or is frozen, since it answered before"
        here = [each for each in found if each.namespace == self._network.namespace]
        namesakes = [
            f for f in found if f.address.instance_id == self._instances[target].instance_id
        ]
        if any(each in here for each in namesakes):
            return "the core node"
        if namesakes or (found and not here):
            return "the namespace"
        if here:
            return "the instance id"
        rarely = "" if can_be_probed(self._contracts[target]) else " publishes rarely,"
        return f"it is not running,{rarely} or runs elsewhere"

    def _report(self, target: str, cause: str, detail: str) -> None:
        state, address = self._states[target], self._instances[target]
        probed = can_be_probed(self._contracts[target])
        silent = "does not answer a probe" if probed else "has sent no message"
        # Other instances are no part of the exposure, so only the log names them.
        self._bridges[target].silence = f"provider {address} {silent}; likely cause: {cause}"
        report = f"target `{target}` ({address}) {silent}; likely cause: {cause}; {detail}"
        if report != state.report and not self._stopped.is_set():
            logger.warning("%s", report)
        state.report = report


def _listing(contract: Contract, found: Collection[Found], network: Network) -> str:
    where = f"we are in namespace `{network.namespace}` on router {', '.join(network.endpoints)}"
    if not found:
        return f"{where}, where no instance in any namespace implements `{contract.identity}`"
    ordered = sorted(found, key=lambda f: (f.namespace != network.namespace, str(f.address)))
    names = [
        f"{address}{'' if namespace == network.namespace else f' in namespace `{namespace}`'}"
        for namespace, address in ordered[:_MAX_NAMED]
    ]
    more = f" and {len(found) - _MAX_NAMED} more" if len(found) > _MAX_NAMED else ""
    return f"{where}, where `{contract.identity}` is implemented by {', '.join(names)}{more}"
