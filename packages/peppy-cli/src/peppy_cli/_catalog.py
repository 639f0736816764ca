"""`peppy mcp catalog`, and the loading that every command on exposures shares."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from peppy_mapping import Catalog

contracts_option = click.option(
    "--contracts",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="A folder to search for contracts, and for an EXPOSURE given as name:tag. "
    "May repeat; the first folder that has a document wins.",
)


def load_catalogs(exposures: Sequence[str], contracts: Sequence[str]) -> "list[Catalog]":
    """The catalogs, or else the report on stderr and status 1."""
    from peppy_validate import Folders, check_deployment, text_report

    results = check_deployment(exposures, Folders(contracts))
    if report := text_report(results):
        click.echo(report, err=True)
        raise SystemExit(1)
    return [checked.catalog for checked in results if checked.catalog]


@click.command()
@click.argument("exposure")
@contracts_option
def catalog(exposure: str, contracts: Sequence[str]) -> None:
    """Check EXPOSURE and print what its endpoint publishes.

    EXPOSURE is a file or a name:tag.

    \b
    Example:
      peppy mcp catalog camera_and_recording:v1 --contracts examples
    """
    [derived] = load_catalogs([exposure], contracts)
    text = json.dumps(derived.to_json(), indent=2, ensure_ascii=False)
    # JSON escapes the C0 controls but not these, which also steer a terminal.
    controls = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}
    click.echo(text.translate(controls).encode())
