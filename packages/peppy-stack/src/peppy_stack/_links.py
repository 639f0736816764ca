"""Which running instance fills each target, and on which network."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from peppy_schema import Contract, did_you_mean
from peppy_wire import (
    STANDALONE_CORE_NODE,
    Address,
    Consumer,
    Network,
    WireError,
    check_endpoint,
    check_namespace,
    find_daemon,
)

from ._daemon.folder import state_file
from ._errors import StackError


@dataclass(frozen=True, slots=True)
class Link:
    instance_id: str
    core_node: str | None = None


def check_links(links: Mapping[str, Link], targets: Mapping[str, Contract]) -> None:
    problems = []
    for target, link in links.items():
        try:
            Address(link.core_node or STANDALONE_CORE_NODE, link.instance_id)
        except WireError as error:
            problems.append(f"the link of `{target}`: {error}")
        if target not in targets:
            hint = did_you_mean(target, targets) or f"the targets are {', '.join(targets)}"
            problems.append(f"`{target}` is linked but is not a target; {hint}")
    for target in targets:
        if target not in links:
            problems.append(f"target `{target}` has no link; add `--link {target}=INSTANCE`")
    if problems:
        raise StackError("\n".join(problems))


def check_network(endpoint: str | None, namespace: str | None) -> None:
    """Raises `StackError` for a router's endpoint or a namespace that could never work."""
    try:
        if endpoint is not None:
            check_endpoint(endpoint)
        if namespace is not None:
            check_namespace(namespace)
    except WireError as error:
        raise StackError(str(error)) from None


def locate(connect: str | None, namespace: str | None) -> tuple[Network, str | None]:
    """The network of the stack, and the core node of its daemon if that runs here."""
    daemon = find_daemon() or find_daemon(state_file())
    if daemon and connect in (None, *daemon.network.endpoints):
        namespace = namespace or daemon.network.namespace
        return replace(daemon.network, namespace=namespace), daemon.core_node
    if connect is None:
        raise StackError(
            "no Peppy daemon is running here (its `daemon_state.json5` is absent or stale); "
            "name a router with `--connect`, or host one with `--listen`"
        )
    return Network((connect,), namespace or Network().namespace), None


def discover(link: Link, contract: Contract, consumer: Consumer) -> Address | None:
    """Under the only core node there is. `None` while there is none. Blocks."""
    found = sorted(consumer.find_core_nodes(contract, link.instance_id))
    if len(found) > 1:
        raise StackError(
            f"instance `{link.instance_id}` could be under any of the core nodes "
            f"{', '.join(found)}; say which with `{link.instance_id}@CORE_NODE`"
        )
    return Address(found[0], link.instance_id) if found else None
