"""`peppy demo`, `peppy mcp run` and `peppy mcp serve`, which need the `serve` extra."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ._catalog import load_catalogs
from ._extra import serving
from ._options import contracts_option

if TYPE_CHECKING:
    from peppy_stack import Served

port_option = click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=8900,
    show_default=True,
    help="The port on 127.0.0.1; 0 picks a free one.",
)


@click.command()
@port_option
def demo(port: int) -> None:
    """Serve a simulated camera and recorder."""
    with serving():
        import peppy_stack

        def on_ready(served: "Served") -> None:
            _announce(served)
            click.echo(
                f"\nTry this, or point an MCP client at the URL:\n\n{_curl(served.urls[0])}\n"
            )

        peppy_stack.run(peppy_stack.demo(port), on_ready)


def _parse_links(
    context: click.Context, option: click.Parameter, values: Sequence[str]
) -> dict[str, tuple[str, str | None]]:
    links: dict[str, tuple[str, str | None]] = {}
    for value in values:
        target, _, where = value.partition("=")
        instance, at, core_node = where.partition("@")
        if not target or not instance or (at and not core_node):
            raise click.BadParameter(f"{value!r} is not TARGET=INSTANCE[@CORE_NODE]")
        if target in links:
            raise click.BadParameter(f"target {target!r} is linked twice")
        links[target] = instance, core_node or None
    return links


@click.command()
@click.argument("exposures", metavar="EXPOSURE...", nargs=-1, required=True)
@contracts_option
@port_option
@click.option(
    "--mock", is_flag=True, help="Fill each target with a provider made from its contract."
)
@click.option(
    "--link",
    "links",
    metavar="TARGET=INSTANCE[@CORE_NODE]",
    multiple=True,
    callback=_parse_links,
    help="Fill a target with a running instance. Give one for each target.",
)
@click.option(
    "--connect",
    metavar="tcp/HOST:PORT",
    help="The stack's Zenoh router.  [default: that of the daemon running here]",
)
@click.option("--listen", metavar="tcp/HOST:PORT", help="Host the Zenoh router in this process.")
@click.option("--namespace", metavar="NS", help="The stack's Zenoh namespace.  [default: local]")
@click.option(
    "--allow-host", metavar="HOST", multiple=True, help="Also accept this Host, for a proxy."
)
@click.option(
    "--allow-origin", metavar="ORIGIN", multiple=True, help="Also accept this Origin, for a proxy."
)
def run(
    exposures: Sequence[str],
    contracts: Sequence[str],
    port: int,
    mock: bool,
    links: dict[str, tuple[str, str | None]],
    connect: str | None,
    listen: str | None,
    namespace: str | None,
    allow_host: Sequence[str],
    allow_origin: Sequence[str],
) -> None:
    """Check each EXPOSURE and serve it until Ctrl-C.

    EXPOSURE is a file or a name:tag. Each is served at /NAME/TAG/mcp.

    \b
    Examples:
      peppy mcp run camera_and_recording:v1 --contracts examples --mock
      peppy mcp run arm.json5 --contracts hub --link arm=left_arm_inst
    """
    if mock == bool(links):
        raise click.UsageError("give either --mock, or a --link for each target")
    if connect and listen:
        raise click.UsageError("give either --connect or --listen, not both")
    with serving():
        import peppy_stack

        catalogs = load_catalogs(exposures, contracts)
        deployment = peppy_stack.Deployment(
            catalogs,
            links={target: peppy_stack.Link(*link) for target, link in links.items()},
            providers=peppy_stack.mocks(catalogs) if mock else {},
            port=port,
            connect=connect,
            listen=listen,
            namespace=namespace,
            allow_hosts=allow_host,
            allow_origins=allow_origin,
        )
        peppy_stack.run(deployment, _announce)


@click.command()
def serve() -> None:
    """Serve the exposures that the daemon pinned. Only `peppy stack launch` runs this."""
    with serving():
        import peppy_stack

        peppy_stack.serve_built_in()


def _announce(served: "Served") -> None:
    for url in served.urls:
        click.echo(f"Serving {url}")
    for target, instance in served.instances.items():
        click.echo(f"  {target} -> {instance}")
    click.echo("Press Ctrl-C to stop.")


def _curl(url: str) -> str:
    from peppy_mcp_server import REVISION

    meta = {
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "front_camera.info", "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    lines = [
        f"curl -s {url}",
        "-H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream'",
        f"-H 'MCP-Protocol-Version: {REVISION}'",
        "-H 'Mcp-Method: tools/call' -H 'Mcp-Name: front_camera.info'",
        f"-d '{body}'",
    ]
    return "  " + " \\\n    ".join(lines)
