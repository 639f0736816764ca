"""`peppy mcp config`."""

import os
from typing import Any

import click

from ._catalog import load_catalogs
from ._deployment import Targets, is_given, port_option, target_options
from ._extra import needs_stack

_HOSTS = ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini-cli"]


@click.command()
@click.argument("host", type=click.Choice(_HOSTS, case_sensitive=False), metavar="HOST")
@click.argument("server", metavar="[URL | EXPOSURE]", required=False)
@port_option
@click.option("--bearer", is_flag=True, help="Have the host send $PEPPY_MCP_TOKEN as its token.")
@target_options
def config(host: str, server: str | None, port: int, bearer: bool, **options: Any) -> None:
    """Print the configuration that connects an MCP host.

    HOST is claude-code, claude-desktop, cursor, vscode, codex or gemini-cli. It connects to an
    endpoint that is served already: the URL, the EXPOSURE on --port, or by default the demo.
    With --mock or --link, the host itself starts `peppy mcp run EXPOSURE --stdio`.

    \b
    Examples:
      peppy mcp config cursor
      peppy mcp config codex http://127.0.0.1:8900/arm/v1/mcp
      peppy mcp config claude-desktop arm:v1 --link arm=left_arm_inst
    """
    targets = Targets(**options)
    starts_it = any(targets._replace(contracts=()))
    is_url = server is not None and server.lower().startswith(("http://", "https://"))
    if any(targets) and (server is None or is_url):
        raise click.UsageError("these options need an EXPOSURE")
    if is_given("port") and (is_url or starts_it or not port):
        raise click.UsageError("--port names the port that the demo or an EXPOSURE is served on")
    if bearer and starts_it:
        raise click.UsageError("a server that the host starts needs no --bearer")
    if starts_it:
        targets.check_usage()
    with needs_stack():
        import peppy_stack as stack

        if server is None and not (stack.takes_url(host) or is_given("port") or bearer):
            found = stack.stdio_config(host, stack.demo().catalogs[0].name, ["demo"])
        elif server and is_url:
            found = stack.url_config(host, server, bearer)
        elif server and starts_it:
            stack.check_network(targets.connect or targets.listen, targets.namespace)
            deployment = targets.deployment([server], stdio=True)
            deployment.check()
            exposure = os.path.abspath(server) if os.path.exists(server) else server
            arguments = ["mcp", "run", exposure, *targets.arguments()]
            found = stack.stdio_config(host, deployment.catalogs[0].name, arguments)
        else:
            catalogs = (
                load_catalogs([server], targets.contracts) if server else stack.demo().catalogs
            )
            # Whatever fills its targets, its names must fit the profile.
            stack.Deployment(catalogs, providers=stack.mocks(catalogs), profile="tools").check()
            found = stack.url_config(host, f"http://127.0.0.1:{port}{catalogs[0].path}", bearer)
    click.echo(f"Add this to {found.file}:", err=True)
    click.echo(found.text.encode(errors="backslashreplace"))
    if found.caution:
        click.echo(found.caution, err=True)
