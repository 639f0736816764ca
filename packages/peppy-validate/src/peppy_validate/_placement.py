"""Binds a launcher's placeholders to machines, and holds what goes to another to the limits."""

from collections.abc import Iterator, Mapping

from peppy_schema import Finding, InstanceEntry, Launcher, Review, did_you_mean, nearest

from ._deployments import Deployed
from ._members import listing
from ._resolver import Resolver

Places = Mapping[str, str | None]
"""The core node that each placeholder stands for. `None` is this machine."""


def check_places(review: Review, launcher: Launcher, places: Places | None) -> None:
    """Without `places`, the placeholders are left unbound."""
    if review.is_whole(("core_nodes",)):
        review.add(_placeholders(launcher, places))


def _placeholders(launcher: Launcher, places: Places | None) -> Iterator[Finding]:
    declared = launcher.core_nodes
    used = set()
    for instance in launcher.instances:
        if (name := instance.core_node) and name not in declared:
            message = f"`core_nodes` has no `{name}` (it has: {listing(declared)})"
            at, hint = (*instance.at, "core_node"), did_you_mean(name, declared)
            yield Finding("unknown-core-node", at, message, hint)
        used.add(instance.core_node)
    if places is None:
        return
    unplaced = [name for name in declared if name not in places]
    for name in places:
        if name not in declared:
            used.discard(nearest(name, unplaced))  # Misspelt, and so not unplaced as well.
            message = f"`--place` names `{name}`, but `core_nodes` has: {listing(declared)}"
            hint = did_you_mean(name, declared)
            yield Finding("unknown-core-node", ("core_nodes",), message, hint)
    for name in unplaced:
        if name in used:
            hint = f"add `--place {name}@CORE_NODE`, or run everything here with `--local`"
            message = f"core node `{name}` is not placed on a machine"
            yield Finding("core-node-unplaced", declared[name], message, hint)


def check_shippable(
    review: Review, resolver: Resolver, instance: InstanceEntry, node: Deployed, core_node: str
) -> None:
    for document in dict.fromkeys(node.documents):
        if document.identity and not resolver.checkout(document):
            schema, identity = document.identity
            message = (
                f"instance `{instance.instance_id}` is placed on `{core_node}`, but "
                f"{schema.partition('/')[0]} `{identity}` is from a filesystem repository "
                f"({document.path}), which cannot back an instance on another machine"
            )
            hint = "commit it, and add its repository by its git URL"
            review.add([Finding("not-shippable", (*instance.at, "core_node"), message, hint)])
