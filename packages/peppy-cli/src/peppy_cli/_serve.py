"""`peppy demo`, `peppy mcp run` and `peppy mcp serve`, which need the `serve` extra."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ._deployment import Targets, is_given, port_option, target_options
from ._extra import serving

if TYPE_CHECKING:
    from peppy_stack import Served

stdio_option = click.option(
    "--stdio", is_flag=True, help="Serve on standard input and output, for a host that starts us."
)

profile_option = click.option(
    "--profile",
    type=click.Choice(["full", "tools"]),
    help="`tools` has names without dots, a tool for each resource, and actions inside the call. "
    "A URL may name its own.  [default: full, or with --stdio tools]",
)


@click.command()
@port_option
@stdio_option
@profile_option
def demo(**transport: Any) -> None:
    """Serve a simulated camera and recorder."""
    _check_transport(transport)
    with serving():
        import peppy_stack

        def on_ready(served: "Served") -> None:
            _announce(served)
            for url in served.urls:
                curl = _curl(url if transport["profile"] != "tools" else f"'{url}?profile=full'")
                command = peppy_stack.claude_code_command(url)
                click.echo(f"\nTry this:\n\n{curl}\n")
                click.echo(
                    f"Or let a model look (other hosts: `peppy mcp config`):\n\n  {command}\n"
                )

        peppy_stack.run(replace(peppy_stack.demo(), **transport), on_ready)


@click.command()
@click.argument("exposures", metavar="EXPOSURE...", nargs=-1, required=True)
@target_options
@port_option
@stdio_option
@profile_option
@click.option(
    "--allow-host",
    "allow_hosts",
    metavar="HOST",
    multiple=True,
    help="Also accept this Host, for a proxy.",
)
@click.option(
    "--allow-origin",
    "allow_origins",
    metavar="ORIGIN",
    multiple=True,
    help="Also accept this Origin, for a proxy.",
)
def run(exposures: Sequence[str], **options: Any) -> None:
    """Check each EXPOSURE and serve it until Ctrl-C.

    EXPOSURE is a file or a name:tag. Each is served at /NAME/TAG/mcp.

    \b
    Examples:
      peppy mcp run camera_and_recording:v1 --contracts examples --mock
      peppy mcp run arm.json5 --contracts hub --link arm=left_arm_inst --stdio
    """
    targets = Targets(*map(options.pop, Targets._fields))
    targets.check_usage()
    _check_transport(options)
    if options["stdio"] and len(exposures) > 1:
        raise click.UsageError("--stdio serves one exposure")
    with serving():
        import peppy_stack

        peppy_stack.run(targets.deployment(exposures, **options), _announce)


@click.command()
def serve() -> None:
    """Serve the exposures that the daemon pinned. Only `peppy stack launch` runs this."""
    with serving():
        import peppy_stack

        peppy_stack.serve_built_in()


def _check_transport(options: dict[str, Any]) -> None:
    for_http = is_given("port") or options.get("allow_hosts") or options.get("allow_origins")
    if options["stdio"] and for_http:
        raise click.UsageError("--stdio opens no port, so it takes no --port and no --allow-...")


def _announce(served: "Served") -> None:
    stdio = not served.urls
    for where in served.urls or ["on standard input and output"]:
        click.echo(f"Serving {where}", err=stdio)
    for target, instance in served.instances.items():
        click.echo(f"  {target} -> {instance}", err=stdio)
    if not stdio:
        click.echo("Press Ctrl-C to stop.")


def _curl(url: str) -> str:
    params = {"name": "front_camera.info"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return f"  curl -s {url} -H 'Content-Type: application/json' \\\n    -d '{body}'"
