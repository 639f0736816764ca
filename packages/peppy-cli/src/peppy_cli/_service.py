"""`peppy service`: the daemon, and how it meets those of other machines."""

from typing import TYPE_CHECKING

import click

from ._extra import needs_stack, serving
from ._options import named_at, say

if TYPE_CHECKING:
    from peppy_wire import Daemon


@click.group()
def service() -> None:
    """Run the daemon, and connect it to other machines.

    \b
    Example:
      peppy service serve
    """


@service.command()
@click.option("--for-one-stack", is_flag=True, hidden=True)
def serve(for_one_stack: bool) -> None:
    """Run the daemon until Ctrl-C, which also stops its stack.

    `peppy stack launch` starts one by itself, so this is for a machine that takes instances from
    another, or for a service manager. PEPPY_MESSAGING_PORT sets the port of its Zenoh router.

    \b
    Example:
      peppy service serve
    """

    def on_ready(daemon: "Daemon") -> None:
        say(f"Core node {daemon.core_node}, with its router on {daemon.network.endpoints[0]}")
        say("Press Ctrl-C to stop.")

    with serving():
        import peppy_stack

        peppy_stack.run_daemon(None if for_one_stack else on_ready)


@service.command()
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--new", is_flag=True, help="Create FILE. Do this on the first machine only.")
@click.option("--name", required=True, metavar="CORE_NODE", help="This machine's name.")
@click.option(
    "--listen",
    metavar="HOST[:PORT]",
    help="Take instances from other machines, which reach this one as HOST. "
    "It uses PORT, by default 7449, and the one after it.",
)
@click.option(
    "--peer",
    "peers",
    metavar="CORE_NODE@HOST[:PORT]",
    multiple=True,
    callback=named_at,
    help="A machine to place instances on, as its --name and --listen say. May repeat.",
)
def federate(file: str, new: bool, name: str, listen: str | None, peers: dict[str, str]) -> None:
    """Let this daemon meet others that have the credentials in FILE, over mutual TLS.

    Each run replaces the earlier settings. Whoever holds FILE can run programs on every machine
    that listens.

    \b
    Example, on a desk and then, with a copy of the file, on a robot:
      peppy service federate lab.pem --new --name desk --peer robot@10.0.0.7
      peppy service federate lab.pem --name robot --listen 10.0.0.7
    """
    if not (listen or peers):
        raise click.UsageError("give --listen, --peer or both")
    with needs_stack():
        import peppy_stack

        peppy_stack.federate(file, name, listen, peers, new=new)
    say(f"This machine is the core node {name}, from the next start of its daemon.")
    if new:
        say(f"Copy {file} to each other machine by a safe way, and keep it secret.")
    if listen:
        say("Run `peppy service serve` to take instances.")


@service.command()
def leave() -> None:
    """Undo `federate`: delete this machine's certificate and its list of peers.

    \b
    Example:
      peppy service leave
    """
    with needs_stack():
        import peppy_stack

        peppy_stack.leave_federation()
    say("This machine meets no other, from the next start of its daemon.")
