"""Plans the instances of a launcher: their arguments, links, machines and order."""

from peppy_schema import Finding, InstanceEntry, Review

from ._arguments import Arguments
from ._deployments import Deployed
from ._links import Links, waves
from ._placement import Places, check_shippable
from ._plan import PlannedInstance
from ._resolver import Resolver


class Instances:
    """Plans each instance whose node is known."""

    def __init__(
        self,
        review: Review,
        resolver: Resolver,
        nodes: list[tuple[InstanceEntry, Deployed | None]],
        places: Places,
        names_all: bool,
    ) -> None:
        self._review, self._resolver, self._places = review, resolver, places
        firsts = {entry.instance_id: (entry, node) for entry, node in reversed(nodes)}
        self._entries = {name: firsts[name][0] for name in (e.instance_id for e, _ in nodes)}
        self._links = Links(review, {name: firsts[name][1] for name in self._entries}, names_all)
        self._planned = [(entry, node, self._plan(entry, node)) for entry, node in nodes if node]

    def in_waves(self) -> tuple[tuple[PlannedInstance, ...], ...]:
        """Servers come last, so that a client never meets half a robot."""
        needs, servers = {}, []
        for entry, node, instance in self._planned:
            if node.built_in:
                servers.append((entry, instance))
            elif entry is self._entries[entry.instance_id]:
                needs[entry.instance_id] = instance
        linked = {
            name: [n for ns in each.links.values() for n in ns] for name, each in needs.items()
        }
        ordered = waves(self._review, self._entries, linked)
        found = [[needs[name] for name in wave if name in needs] for wave in ordered]
        return tuple(tuple(wave) for wave in (*found, *self._by_port(servers)) if wave)

    def _by_port(
        self, servers: list[tuple[InstanceEntry, PlannedInstance]]
    ) -> tuple[list[PlannedInstance], list[PlannedInstance]]:
        """The servers that are first to claim their port, and those that will find it taken."""
        firsts: dict[object, PlannedInstance] = {}
        later = []
        for entry, server in servers:
            machine = self._places.get(entry.core_node or "", entry.core_node)
            port = server.arguments.get("port")
            if (first := firsts.setdefault((machine, str(port)), server)) is not server:
                later.append(server)
                message = (
                    f"instance `{server.instance_id}` will not get port {port}, which "
                    f"`{first.instance_id}` has on the same machine"
                )
                at = (*entry.at, "arguments", "port")
                self._review.add([Finding("port-shared", at, message, severity="warning")])
        return list(firsts.values()), later

    def _plan(self, entry: InstanceEntry, node: Deployed) -> PlannedInstance:
        review, manifest, at = self._review, node.manifest, (*entry.at, "arguments")
        arguments = {}
        if node.knows_parameters:
            filler = Arguments(review, manifest, entry.instance_id, at)
            arguments = filler.fill(manifest.parameters, entry.arguments)
        port = arguments.get("port", 0)
        if node.built_in and arguments.get("port") == 0:
            message = f"argument `port` of instance `{entry.instance_id}` must be from 1 to 65535"
            review.add([Finding("argument-type", (*at, "port"), message)])
        if core_node := self._places.get(entry.core_node or ""):
            check_shippable(review, self._resolver, entry, node, core_node)
        return PlannedInstance(
            instance_id=entry.instance_id,
            node=manifest.identity,
            arguments=arguments,
            env_vars=entry.env_vars,
            links=self._links.bind(entry, node),
            use_sim_time=entry.use_sim_time,
            placeholder=entry.core_node,
            core_node=core_node,
            endpoints=tuple(node.node.server.urls(port)) if node.node.server else (),
        )
