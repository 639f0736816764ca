"""Plans the instances of a launcher: their arguments, links, machines and order."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from peppy_schema import Finding, InstanceEntry, Review

from ._arguments import Arguments
from ._deployments import Deployed, too_long
from ._links import Links
from ._placement import Places, check_shippable
from ._plan import PlannedInstance
from ._resolver import Resolver
from ._waves import Needs, circles, waves


class Instances:
    """Plans each instance whose node is known, and checks what it can of the others."""

    def __init__(
        self,
        review: Review,
        resolver: Resolver,
        nodes: list[tuple[InstanceEntry, Deployed | None]],
        places: Places,
        names_all: bool,
    ) -> None:
        self._review, self._resolver, self._places = review, resolver, places
        counts = Counter(entry.instance_id for entry, _ in nodes)
        # A link to an id that is given twice may mean either instance.
        by_id = {e.instance_id: node if counts[e.instance_id] == 1 else None for e, node in nodes}
        linker = Links(review, by_id, names_all)
        self._providers: dict[str, tuple[InstanceEntry, PlannedInstance]] = {}
        self._servers: list[tuple[InstanceEntry, PlannedInstance]] = []
        for entry, node in nodes:
            if review.is_over:
                break
            review.add(too_long("instance id", entry.instance_id, (*entry.at, "instance_id")))
            links = linker.bind(entry, node)
            if node is None:
                continue
            planned = entry, self._plan(entry, node, links)
            if node.built_in:
                self._servers.append(planned)
            elif by_id[entry.instance_id]:
                self._providers[entry.instance_id] = planned

    def in_waves(self) -> tuple[tuple[PlannedInstance, ...], ...]:
        """Servers come last, so that a client never meets half a robot."""
        providers = {name: instance for name, (_, instance) in self._providers.items()}
        needs = {
            name: [n for names in instance.links.values() for n in names if n in providers]
            for name, instance in providers.items()
        }
        ordered = waves(needs)
        self._review.add(self._circles(needs, {name for wave in ordered for name in wave}))
        found = [[providers[name] for name in wave] for wave in ordered]
        return tuple(tuple(wave) for wave in (*found, *self._by_port()) if wave)

    def _circles(self, needs: Needs, started: set[str]) -> Iterator[Finding]:
        for circle in circles(needs, started):
            entry, _ = self._providers[circle[0]]
            message = f"the links form a circle, so none can start first: {' -> '.join(circle)}"
            yield Finding("link-cycle", (*entry.at, "links"), message)

    def _by_port(self) -> tuple[list[PlannedInstance], list[PlannedInstance]]:
        """The servers that are first to claim their port, and those that will find it taken."""
        firsts: dict[tuple[str | None, int], PlannedInstance] = {}
        later = []
        for entry, server in self._servers:
            machine = self._places.get(entry.core_node or "", entry.core_node)
            at, port = (*entry.at, "arguments", "port"), server.arguments.get("port")
            if not port or self._review.is_spoiled(at):  # It is wrong, and that has been told.
                continue
            if (first := firsts.setdefault((machine, port), server)) is not server:
                later.append(server)
                message = (
                    f"instance `{server.instance_id}` will not get port {port}, which "
                    f"`{first.instance_id}` has on the same machine"
                )
                self._review.add([Finding("port-shared", at, message, severity="warning")])
        return list(firsts.values()), later

    def _plan(
        self, entry: InstanceEntry, node: Deployed, links: dict[str, tuple[str, ...]]
    ) -> PlannedInstance:
        arguments, server = self._arguments(entry, node), node.node.server
        if core_node := self._places.get(entry.core_node or ""):
            check_shippable(self._review, self._resolver, entry, node, core_node)
        return PlannedInstance(
            instance_id=entry.instance_id,
            node=node.manifest.identity,
            arguments=arguments,
            env_vars=entry.env_vars,
            links=links,
            use_sim_time=entry.use_sim_time,
            placeholder=entry.core_node,
            core_node=core_node,
            endpoints=tuple(server.urls(arguments.get("port", 0))) if server else (),
        )

    def _arguments(self, entry: InstanceEntry, node: Deployed) -> dict[str, Any]:
        if not node.knows_parameters:
            return {}
        at = (*entry.at, "arguments")
        filler = Arguments(self._review, node.manifest, entry.instance_id, at)
        arguments: dict[str, Any] = filler.fill(node.manifest.parameters, entry.arguments)
        if node.built_in and arguments.get("port") == 0:
            message = f"argument `port` of instance `{entry.instance_id}` must be from 1 to 65535"
            self._review.add([Finding("argument-type", (*at, "port"), message)])
        return arguments
