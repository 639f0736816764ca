"""`peppy mcp new` and `peppy mcp diff`."""

from collections.abc import Sequence

import click

from ._options import (
    contracts_option,
    counted,
    expect_many_documents,
    failure,
    finish,
    format_option,
    require_ok,
    resolver,
    say,
)


@click.command()
@click.argument("references", metavar="CONTRACT...", nargs=-1, required=True)
@click.option("--name", help="Name the exposure so, and not after its contracts.")
@contracts_option
def new(references: Sequence[str], name: str | None, contracts: Sequence[str]) -> None:
    """Print a first exposure, with a pinned target for each CONTRACT.

    CONTRACT is a file or a name:tag. Topics are selected. Services and actions are commented out,
    so the draft can change nothing until you choose. The status is 1 if no contract has a topic.

    \b
    Examples:
      peppy mcp new rgb_camera:v1 --contracts examples > camera.json5
      peppy mcp new examples/contracts/*.json5 --name studio > studio.json5
    """
    from peppy_validate import new_exposure

    try:
        draft = new_exposure(references, resolver(contracts), name)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--name") from None
    require_ok(draft.contracts)
    click.echo(draft.text.encode(), nl=False)  # A document is UTF-8 in every locale.
    for note in draft.notes:
        say(f"note: {note}", err=True)
    raise SystemExit(0 if draft.ok else 1)


@click.command()
@click.argument("paths", metavar="OLD NEW | --against GIT_REF [PATH]", nargs=-1)
@click.option(
    "--against",
    metavar="GIT_REF",
    help="Compare each exposure under PATH, by default this folder, with what it was at this ref.",
)
@contracts_option
@click.option(
    "--old-contracts",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="A folder with the contracts as they were, for the old side. May repeat.",
)
@format_option
def diff(
    paths: Sequence[str],
    against: str | None,
    contracts: Sequence[str],
    old_contracts: Sequence[str],
    style: str,
) -> None:
    """Say which changes widen access, which break clients, and which are harmless.

    OLD and NEW are each an exposure, as a file or a name:tag, or a saved `peppy mcp catalog`.
    The status is 0 only if every change is harmless.

    \b
    Examples:
      peppy mcp diff arm.json5 arm_draft.json5 --contracts ../contracts-hub
      peppy mcp diff released.json arm:v1
      peppy mcp diff --against origin/main --format github
    """
    from peppy_validate import Folders, RepositoryError, diff_exposures, diff_hub, diff_report

    if len(paths) not in ((2,) if against is None else (0, 1)):
        raise click.UsageError("give OLD and NEW, or --against GIT_REF and at most one PATH")
    expect_many_documents()
    resolvers = resolver(contracts), Folders(old_contracts) if old_contracts else None
    if against is None:
        results = diff_exposures(paths[0], paths[1], *resolvers)
    else:
        try:
            results = diff_hub(paths[0] if paths else ".", against, *resolvers)
        except RepositoryError as error:
            raise failure(error) from None
    compared = counted(sum(checked.kind != "contract" for checked in results), "exposure")
    success = f"Compared {compared}, and found no change that widens access or breaks clients."
    finish(results, style, success, diff_report)
