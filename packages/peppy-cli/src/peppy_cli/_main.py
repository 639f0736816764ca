"""The command tree. Commands import what they need when they run, so that `--help` is quick."""

import io
import sys

import click

from ._catalog import catalog
from ._check import check, schema
from ._client import CLIENT_COMMANDS
from ._completion import completion
from ._config import config
from ._node import node
from ._repo import repo
from ._serve import demo, run, serve
from ._service import service
from ._stack import stack
from ._writing import diff, new
from ._zenoh import zenoh


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="peppy-cli")
def main() -> None:
    """Let MCP clients see and drive a Peppy robot, and reach nothing else.

    \b
    Examples:
      peppy demo
      peppy mcp check examples
      peppy stack launch launcher.json5 --contracts .
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A report may quote what the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")


@main.group()
def mcp() -> None:
    """Write, check and serve MCP exposures, and call their endpoints.

    \b
    Examples:
      peppy mcp new arm_control.json5 > arm.json5
      peppy mcp check .
      peppy mcp run arm.json5 --contracts . --mock
      peppy mcp list http://127.0.0.1:8900/camera_and_recording/v1/mcp
    """


main.add_command(completion)
main.add_command(demo)
main.add_command(node)
main.add_command(repo)
main.add_command(service)
main.add_command(stack)
main.add_command(zenoh)
mcp.add_command(catalog)
mcp.add_command(check)
mcp.add_command(config)
mcp.add_command(diff)
mcp.add_command(new)
mcp.add_command(run)
mcp.add_command(schema)
mcp.add_command(serve)
for command in CLIENT_COMMANDS:
    mcp.add_command(command)
