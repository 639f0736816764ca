"""The command tree. Commands import what they need when they run, so that `--help` is quick."""

import click

from ._catalog import catalog
from ._serve import demo, run


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="peppy-cli")
def main() -> None:
    """Let MCP clients see and drive a Peppy robot, and reach nothing else."""


@main.group()
def mcp() -> None:
    """Inspect and serve MCP exposures."""


main.add_command(demo)
mcp.add_command(catalog)
mcp.add_command(run)
