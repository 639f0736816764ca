"""`peppy node info`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ._extra import needs_stack
from ._options import say_all

if TYPE_CHECKING:
    from peppy_stack import NodeInfo


@click.group()
def node() -> None:
    """Inspect nodes.

    \b
    Example:
      peppy node info uvc_camera:v1
    """


@node.command()
@click.argument("identity", metavar="NAME:TAG")
def info(identity: str) -> None:
    """Show a node, its instances in the running or the last stack, and their run logs.

    \b
    Example:
      peppy node info mcp_camera_and_recording_v1:builtin
    """
    with needs_stack():
        import peppy_stack

        say_all(_lines(peppy_stack.node_info(identity)))


def _lines(found: "NodeInfo") -> Iterator[str]:
    yield f"Node {found.identity}"
    if manifest := found.manifest:
        yield f"  manifest    {manifest.document.path}"
        for slot in manifest.implements:
            yield f"  implements  {slot.identity}"
        for slot in manifest.slots.values():
            yield f"  slot        {slot.link_id} ({slot.identity})"
        for each in manifest.interfaces:
            if each.consumed:
                yield f"  consumes    {each.kind} {each.name} of {each.link_id}"
    if not found.instances:
        yield from ("", "It has no instance in the running or the last stack.")
    for instance in found.instances:
        yield ""
        yield f"Instance {instance.instance_id} on {instance.core_node}: {instance.description}"
        for url in instance.endpoints:
            yield f"  endpoint    {url}"
        if instance.log:
            yield f"  run log     {instance.log}"
            yield from (f"    {line}" for line in found.logs[instance.instance_id])
