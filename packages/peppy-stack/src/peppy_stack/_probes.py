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
_SURVEY_SECS = 30.0  # A survey costs a connection.
_COSTLY_SECS = 600.0  # After one that drew messages, which may be the frames of every camera.
_MAX_NAMED = 10

_ByContract = dict[str, set[Found]]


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
        self._router_was_away = False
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
                self._router_was_away &= bool(due)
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
            self._router_was_away = True
            for target in targets:
                self._report(target, "the router", str(error))
                self._bridges[target].silence = None  # The bridge knows that, and when it ends.
            return
        try:
            if self._router_was_away:  # Its providers need a moment to connect again.
                self._router_was_away = False
                for state in self._states.values():
                    state.next_survey = time.monotonic() + _REST_ROUNDS * _ROUND_SECS
                return
            answering, heard = self._search(survey, targets)
        finally:
            self._survey = None
            survey.close()
        for target in targets:
            state, contract = self._states[target], self._contracts[target]
            publishing = heard.get(contract.identity, set())
            found, wanted = answering[contract.identity] | publishing, self._place(target)
            state.next_survey = time.monotonic() + (_COSTLY_SECS if publishing else _SURVEY_SECS)
            state.published |= wanted in publishing
            # It may have come while we listened.
            if wanted not in found and (state.answered or not self._is_there(target)):
                listing = _listing(contract, found, self._network)
                self._report(target, self._cause(target, found), listing)

    def _search(self, survey: Survey, targets: list[str]) -> tuple[_ByContract, _ByContract]:
        """The instances that answer a probe, and those heard, since some serve only topics."""
        answering: _ByContract = {}
        for target in targets:
            contract = self._contracts[target]
            if contract.identity not in answering:
                answering[contract.identity] = survey.answering(contract)
            if self._states[target].answered:
                continue
            if answering[contract.identity]:  # Then the frames of other cameras tell nothing new.
                survey.listen(contract, self._instances[target].instance_id)
            else:
                survey.listen(contract)
        return answering, survey.heard()

    def _place(self, target: str) -> Found:
        return Found(self._network.namespace, self._instances[target])

    def _cause(self, target: str, found: set[Found]) -> str:
        if self._states[target].answered:
            return "it has stopped or is frozen, since it answered before"
        # The left camera is no sign that the right one's name is wrong.
        found = found - set(map(self._place, self._states))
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
        return f"{where}, and found no instance of `{contract.identity}` in any namespace"
    ordered = sorted(found, key=lambda f: (f.namespace != network.namespace, str(f.address)))
    names = [
        f"{address}{'' if namespace == network.namespace else f' in namespace `{namespace}`'}"
        for namespace, address in ordered[:_MAX_NAMED]
    ]
    more = f" and {len(found) - _MAX_NAMED} more" if len(found) > _MAX_NAMED else ""
    return f"{where}, where `{contract.identity}` is implemented by {', '.join(names)}{more}"
