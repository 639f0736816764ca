"""`peppy mcp check` and `peppy mcp schema`."""

import json
from collections import Counter
from collections.abc import Sequence

import click

from ._options import (
    contracts_option,
    counted,
    expect_many_documents,
    finish,
    format_option,
    resolver,
)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@contracts_option
@format_option
def check(paths: Sequence[str], contracts: Sequence[str], style: str) -> None:
    """Check the exposures and contracts in files and folders.

    It needs no index. A contract is looked up in the --contracts folders, then in each PATH, and
    then, if there is no --contracts, in the repository caches.

    \b
    Examples:
      peppy mcp check examples
      peppy mcp check arm.json5 --contracts ../contracts-hub --format json
    """
    from peppy_validate import check_paths

    expect_many_documents()
    results = check_paths(paths, resolver(contracts))
    kinds = Counter(checked.kind for checked in results)
    exposures, others = counted(kinds["mcp_exposure"], "exposure"), kinds["contract"]
    finish(results, style, f"No errors in {exposures} and {counted(others, 'contract')}.")


@click.command()
@click.argument(
    "kind", type=click.Choice(["mcp_exposure", "contract", "node", "launcher", "repository"])
)
def schema(kind: str) -> None:
    """Print the JSON Schema of a kind of document, for an editor.

    \b
    Example:
      peppy mcp schema mcp_exposure > mcp_exposure.schema.json
    """
    from peppy_schema import editor_schema

    click.echo(json.dumps(editor_schema(kind), indent=2))
