"""`peppy zenoh mcp`: the introspection server, which needs the `serve` extra."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ._extra import serving
from ._options import contracts_option, failure, resolver


@click.group()
def zenoh() -> None:
    """Look into any Zenoh or ROS 2 network."""


@zenoh.command()
@click.option("--read-only", is_flag=True, help="Leave out the tool that publishes.")
@click.option(
    "--allow-key",
    "allow_keys",
    metavar="KEY_EXPR",
    multiple=True,
    help="Refuse a call whose key expression does not lie within this one. May repeat.",
)
@click.option(
    "--allow-router",
    "allow_routers",
    metavar="ENDPOINT",
    multiple=True,
    help="Refuse a call to any other endpoint. May repeat.",
)
@click.option(
    "--msg-dir",
    "msg_dirs",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Decode your own ROS 2 types from the .msg files under this folder. May repeat.",
)
@contracts_option
@click.option(
    "--max-items",
    metavar="N",
    type=click.IntRange(min=1),
    help="Cut each array to this many items.  [default: 256]",
)
@click.option(
    "--max-answer-bytes",
    metavar="N",
    type=click.IntRange(min=4096),
    help="Cut each answer to this size.  [default: 1048576]",
)
def mcp(contracts: Sequence[str], **options: Any) -> None:
    """Serve MCP tools that list, read, query and publish Zenoh keys, on standard input and output.

    This is a debugging tool, and no exposure limits it: unless the options say otherwise, its
    client can read and publish every key on any router that this machine reaches. A call goes to
    the router that it names, else to $ZENOH_CONNECT, else to tcp/localhost:7447.

    \b
    Examples, as the command of an MCP host:
      peppy zenoh mcp --read-only --msg-dir /home/me/ros2_ws/src
      peppy zenoh mcp --allow-router tcp/10.0.0.7:7447 --allow-key '0/arm/**'
    """
    with serving():
        import peppy_stack
        from peppy_zenoh_mcp import BadSettings, Settings, serve

        given = {name: value for name, value in options.items() if value is not None}
        settings = Settings(
            **given, new_decoder=lambda: peppy_stack.topic_decoder(resolver(contracts))
        )
        try:
            serve(settings)
        except BadSettings as error:
            raise click.UsageError(failure(error).message) from None
    os._exit(0)  # All is written, and a stalled router may still hold a thread inside Zenoh.
