"""Puts the parts together: router, providers, consumer, endpoints and port."""

import asyncio
import os
import resource
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import uvloop

from peppy_mapping import Catalog
from peppy_mcp_server import (
    AuditLog,
    Endpoint,
    Middleware,
    Profile,
    ProfileRefused,
    check_profile,
    private_stdout,
    serve_stdio,
)
from peppy_schema import Contract
from peppy_wire import (
    Address,
    Network,
    Node,
    Router,
    RuntimeConfig,
    WireError,
    stop_signals,
)

from ._bridges import Bridges
from ._errors import StackError
from ._links import Link, check_links, locate
from ._mock import mock
from ._token import check_token

SetUp = Callable[[Node], None]

_DESCRIPTORS = 8192


@dataclass(frozen=True, slots=True)
class Deployment:
    """Exposures to serve on one port or over stdio, and what fills their targets."""

    catalogs: Sequence[Catalog]
    """From one call of `peppy_validate.check_deployment`."""
    links: Mapping[str, Link] = field(default_factory=dict)
    """Targets that an instance of a running stack fills."""
    providers: Mapping[str, SetUp] = field(default_factory=dict)
    """Targets that a node in this process fills, each with the function that sets it up."""
    port: int = 8900
    connect: str | None = None
    """The router to join."""
    listen: str | None = None
    """Where to host a router instead."""
    namespace: str | None = None
    allow_hosts: Sequence[str] = ()
    allow_origins: Sequence[str] = ()
    stdio: bool = False
    """Serve the one catalog on standard input and output, in place of the port."""
    profile: Profile | None = None
    """By default `tools` over stdio, and `full` for a URL that names none."""
    token: str | None = field(default=None, repr=False)
    """What a client must show over HTTP, as `Authorization: Bearer TOKEN`."""
    middleware: Middleware | None = None
    audit_log: str | os.PathLike[str] | None = None

    def check(self) -> None:
        """Raises `StackError` for what is wrong with it on any network."""
        if self.stdio and len(self.catalogs) != 1:
            raise StackError("stdio carries exactly one exposure")
        if self.token is not None:
            check_token(self.token, "the token")
        targets = _targets(self.catalogs)
        check_links(self.links, {t: c for t, c in targets.items() if t not in self.providers})
        try:
            for catalog in self.catalogs:
                check_profile(catalog, _profile(self))
        except ProfileRefused as error:
            raise StackError(str(error)) from None


@dataclass(frozen=True, slots=True)
class Served:
    urls: Sequence[str]
    """In the order of the catalogs; none over stdio."""
    instances: Mapping[str, Address]
    """By target."""
    end_of_input: asyncio.Future[None] | None = None
    """Over stdio, done once the client has gone."""


def mocks(catalogs: Sequence[Catalog]) -> dict[str, SetUp]:
    """`providers` that make up the behaviour of every target."""
    return {name: partial(mock, target=name, catalogs=catalogs) for name in _targets(catalogs)}


@asynccontextmanager
async def serve(deployment: Deployment) -> AsyncIterator[Served]:
    """Serve for the length of the block. Raises `StackError`.

    Leaving it cancels running goals, and only then stops the providers and the router.
    """
    deployment.check()
    async with AsyncExitStack() as stack:
        try:
            # Before the providers, which may print.
            output = stack.enter_context(private_stdout()) if deployment.stdio else None
            path = deployment.audit_log
            log = None if path is None else stack.enter_context(_audit_log(path))
            bridges = _join(deployment, stack)
            instances = bridges.instances
            endpoints = [
                Endpoint(catalog, bridges.by_target, middleware=deployment.middleware, on_event=log)
                for catalog in deployment.catalogs
            ]
            if output is None:
                served = Served(await _over_http(deployment, endpoints, stack), instances)
            else:
                stdio = serve_stdio(endpoints[0], _profile(deployment), (0, output))
                served = Served([], instances, await stack.enter_async_context(stdio))
        except WireError as error:
            raise StackError(str(error)) from None
        yield served


def run(deployment: Deployment, on_ready: Callable[[Served], None]) -> None:
    """Serve until SIGINT, SIGTERM, SIGHUP or the end of stdio. Raises `StackError`."""

    async def main() -> None:
        stop = asyncio.Event()
        for number in stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serve(deployment) as served:
            if served.end_of_input:
                served.end_of_input.add_done_callback(lambda _: stop.set())
            on_ready(served)
            await stop.wait()

    allow_many_connections()
    uvloop.run(main())


def allow_many_connections() -> None:
    """With the usual 1,024 descriptors, the streams that an endpoint allows would take them all."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _profile(deployment: Deployment) -> Profile:
    return deployment.profile or ("tools" if deployment.stdio else "full")


def _targets(catalogs: Sequence[Catalog]) -> dict[str, Contract]:
    return {name: contract for catalog in catalogs for name, contract in catalog.contracts.items()}


def _names_core_nodes(links: Mapping[str, Link]) -> bool:
    return all(link.core_node for link in links.values())


def _join(deployment: Deployment, stack: AsyncExitStack) -> Bridges:
    if deployment.listen or not (deployment.links or deployment.connect):
        router = stack.enter_context(Router(deployment.listen))
        namespace = deployment.namespace or Network().namespace
        network, local_core = Network((router.endpoint,), namespace), None
    elif deployment.connect and deployment.namespace and _names_core_nodes(deployment.links):
        network, local_core = Network((deployment.connect,), deployment.namespace), None
    else:
        network, local_core = locate(deployment.connect, deployment.namespace)

    links = {
        target: Link(link.instance_id, link.core_node or local_core)
        for target, link in deployment.links.items()
    }
    # A core node of our own, so that on a shared router no real robot has these addresses.
    core_node = f"simulated-{secrets.token_hex(4)}"
    links |= {target: Link(f"{target}_inst", core_node) for target in deployment.providers}
    bridges = Bridges(network, _targets(deployment.catalogs), links)
    stack.callback(bridges.close)
    bridges.join(wait=not deployment.providers)  # Those of this process need the router now.
    for target, set_up in deployment.providers.items():
        set_up(stack.enter_context(Node(RuntimeConfig(bridges.instances[target], network))))
    return bridges


async def _over_http(
    deployment: Deployment, endpoints: Sequence[Endpoint], stack: AsyncExitStack
) -> list[str]:
    from peppy_mcp_server import CannotBind, serve_http  # A host waits for stdio to start.

    http = serve_http(
        endpoints,
        deployment.port,
        profile=_profile(deployment),
        token=deployment.token,
        allow_hosts=deployment.allow_hosts,
        allow_origins=deployment.allow_origins,
    )
    try:
        return await stack.enter_async_context(http)
    except CannotBind as error:
        raise StackError(str(error)) from None


def _audit_log(path: str | os.PathLike[str]) -> AuditLog:
    try:
        return AuditLog(path)
    except OSError as error:
        raise StackError(f"cannot write the audit log {path}: {error.strerror}") from None
