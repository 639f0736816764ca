"""Who provides a contract. A probe runs no handler, so unlike a request it may go to everyone."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, cast

import zenoh

from peppy_schema import Contract, is_addressable

from . import _envelopes as envelopes
from ._caller import QUERY_OPTIONS
from ._errors import WireError
from ._keys import ANY, DAEMONS, Address, Member, sender_of
from ._session import STANDALONE_CORE_NODE, Network, close_session, direct, open_session

_TIMEOUT = 2.0
_LISTEN_SECS = 2.0


class Found(NamedTuple):
    namespace: str
    address: Address


def core_nodes(
    session: zenoh.Session, me: Address, contract: Contract, instance_id: str
) -> set[str]:
    daemons = session.liveliness().get(DAEMONS, timeout=_TIMEOUT)
    found = {str(reply.ok.key_expr).split("/")[1] for reply in daemons if reply.ok}
    return found | {sender_of(key)[0] for key in _probe(session, me, contract, ANY, instance_id)}


def answers(session: zenoh.Session, me: Address, contract: Contract, producer: Address) -> bool:
    return bool(_probe(session, me, contract, producer.core_node, producer.instance_id))


def can_be_probed(contract: Contract) -> bool:
    """Only services and actions answer a probe."""
    return any(_probed(contract))


class Survey:
    """Looks into every namespace of a router. Raises `WireError` if that does not answer."""

    def __init__(self, network: Network) -> None:
        # A session with no namespace sees that of any other as the first segment of its keys.
        self._session = open_session(replace(network, namespace=cast(str, None)))
        self._me = Address(STANDALONE_CORE_NODE, "survey")
        self._closed = threading.Event()
        self._heard: dict[str, set[str]] = {}

    def answering(self, contract: Contract) -> set[Found]:
        """The instances that answer a probe. Blocks."""
        return _senders(_probe(self._session, self._me, contract, ANY, ANY, "*/"))

    def listen(self, contract: Contract, instance_id: str = ANY) -> None:
        """Draws each message of the contract's topics over the network, until `close`."""
        keys = self._heard.setdefault(contract.identity, set())
        for name in filter(is_addressable, contract.topics):
            key = Member.of(contract, "topic", name).subscription(ANY, instance_id, self._me)
            handler = direct(lambda sample: keys.add(str(sample.key_expr)))
            self._session.declare_subscriber(f"*/{key}", handler)

    def heard(self) -> dict[str, set[Found]]:
        """Who publishes, by contract. Blocks until they have had time, or until `close`."""
        self._closed.wait(_LISTEN_SECS if self._heard else 0)
        return {identity: _senders(keys.copy()) for identity, keys in self._heard.items()}

    def close(self) -> None:
        self._closed.set()
        close_session(self._session)


def _probe(
    session: zenoh.Session,
    me: Address,
    contract: Contract,
    core_node: str,
    instance_id: str,
    prefix: str = "",
) -> set[str]:
    """The key of each reply."""
    # Every member at once: a provider need not serve them all, and a frozen one is slow.
    probes = [
        session.get(
            prefix + member.selector(core_node, instance_id, me),
            attachment=envelopes.PROBE,
            timeout=_TIMEOUT,
            **QUERY_OPTIONS,
        )
        for member in _probed(contract)
    ]
    return {str(reply.ok.key_expr) for replies in probes for reply in replies if reply.ok}


def _probed(contract: Contract) -> Iterator[Member]:
    for name in filter(is_addressable, contract.services):
        yield Member.of(contract, "service", name)
    for name in filter(is_addressable, contract.actions):
        yield replace(Member.of(contract, "action", name), op="goal")


def _senders(keys: set[str]) -> set[Found]:
    found = set()
    for key in keys:
        namespace, _, rest = key.partition("/")
        with suppress(WireError, TypeError):  # It names no one instance.
            found.add(Found(namespace, Address(*sender_of(rest))))
    return found
