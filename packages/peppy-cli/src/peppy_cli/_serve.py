"""`peppy demo`, `peppy mcp run` and `peppy mcp serve`, which need the `serve` extra."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ._deployment import Targets, is_given, port_option, target_options
from ._extra import serving

if TYPE_CHECKING:
    from peppy_stack import Deployment, Served

stdio_option = click.option(
    "--stdio", is_flag=True, help="Serve on standard input and output, for a host that starts us."
)

profile_option = click.option(
    "--profile",
    type=click.Choice(["full", "tools"]),
    help="`tools` has names without dots, a tool for each resource, and actions inside the call. "
    "A URL may name its own.  [default: full, or with --stdio tools]",
)

token_option = click.option(
    "--token-file",
    metavar="FILE",
    help="Over HTTP, require the bearer token in this file.  "
    "[default: $PEPPY_MCP_TOKEN or $PEPPY_MCP_TOKEN_FILE, if set]",
)

audit_option = click.option(
    "--audit-log", metavar="FILE", help="Append a JSON line for each call, refusal and ending."
)


@click.command()
@port_option
@stdio_option
@profile_option
@token_option
@audit_option
def demo(**transport: Any) -> None:
    """Serve a simulated camera and recorder.

    \b
    Examples:
      peppy demo
      peppy demo --port 9000 --profile tools
    """
    _check_transport(transport)
    with serving():
        import peppy_stack

        deployment = replace(peppy_stack.demo(), **_with_token(transport))

        def on_ready(served: "Served") -> None:
            _announce(deployment, served)
            for url in () if deployment.token else served.urls:
                curl = _curl(url if transport["profile"] != "tools" else f"'{url}?profile=full'")
                command = peppy_stack.claude_code_command(url)
                click.echo(f"\nTry this:\n\n{curl}\n  peppy mcp list {url}\n")
                click.echo(
                    f"Or let a model look (other hosts: `peppy mcp config`):\n\n  {command}\n"
                )

        peppy_stack.run(deployment, on_ready)


@click.command()
@click.argument("exposures", metavar="EXPOSURE...", nargs=-1, required=True)
@target_options
@port_option
@stdio_option
@profile_option
@token_option
@audit_option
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

        peppy_stack.check_network(targets.connect or targets.listen, targets.namespace)
        deployment = targets.deployment(exposures, **_with_token(options))
        peppy_stack.run(deployment, partial(_announce, deployment))


@click.command()
def serve() -> None:
    """Serve the exposures that the daemon pinned. Only `peppy stack launch` runs this.

    \b
    Example:
      peppy stack launch mcp_camera_and_recording
    """
    with serving():
        import peppy_stack

        peppy_stack.serve_built_in()


def _check_transport(options: dict[str, Any]) -> None:
    for_http = (options.get(name) for name in ("allow_hosts", "allow_origins", "token_file"))
    if options["stdio"] and (is_given("port") or any(for_http)):
        message = "--stdio opens no port, so it takes no --port, --token-file or --allow-..."
        raise click.UsageError(message)


def _with_token(options: dict[str, Any]) -> dict[str, Any]:
    from peppy_stack import configured_token

    file = options.pop("token_file")
    return options if options["stdio"] else options | {"token": configured_token(file)}


def _announce(deployment: "Deployment", served: "Served") -> None:
    stdio = deployment.stdio
    for where in served.urls or ["on standard input and output"]:
        click.echo(f"Serving {where}", err=stdio)
    for target, instance in served.instances.items():
        click.echo(f"  {target} -> {instance}", err=stdio)
    if deployment.token:
        click.echo("Clients need the bearer token.")
    if not stdio:
        click.echo("Press Ctrl-C to stop.")


def _curl(url: str) -> str:
    params = {"name": "front_camera.info"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return f"  curl -s {url} -H 'Content-Type: application/json' \\\n    -d '{body}'"
