"""`peppy mcp catalog`, and the loading that every command on exposures shares."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ._options import contracts_option, require_ok, resolver

if TYPE_CHECKING:
    from peppy_mapping import Catalog


def load_catalogs(exposures: Sequence[str], contracts: Sequence[str]) -> "list[Catalog]":
    """The catalogs, or else the report on stderr and status 1."""
    from peppy_validate import check_deployment

    results = check_deployment(exposures, resolver(contracts))
    require_ok(results)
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
