"""Options and printing that several commands share."""

import gc
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

import click

if TYPE_CHECKING:
    from peppy_validate import Checked, Resolver

contracts_option = click.option(
    "--contracts",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="Look up each name:tag in this folder, in place of the repository caches. "
    "May repeat; the first folder that has a document wins.",
)

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "github", "sarif"]),
    default="text",
    show_default=True,
    help="How violations are printed.",
)


def named_at(
    context: click.Context, option: click.Parameter, values: Sequence[str]
) -> dict[str, str]:
    """Reads a repeated option of the form `NAME@WHERE`."""
    pairs: dict[str, str] = {}
    for value in values:
        name, _, where = value.partition("@")
        if not (name and where):
            raise click.BadParameter(f"{value!r} is not {option.metavar}")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice")
        pairs[name] = where
    return pairs


def resolver(contracts: Sequence[str]) -> "Resolver":
    from peppy_validate import Caches, Folders

    return Folders(contracts) if contracts else Caches()


def expect_many_documents() -> None:
    """All that a check reads lives until it exits, so searching it for garbage is wasted time."""
    gc.set_threshold(1_000_000)


def say(line: str, err: bool = False) -> None:
    """Print one line that may hold a user's text."""
    from peppy_schema import printable

    click.echo(printable(line), err=err)


def say_all(lines: Iterable[str]) -> None:
    from peppy_schema import printable

    click.echo("\n".join(map(printable, lines)))


def failure(error: Exception) -> click.ClickException:
    from peppy_schema import printable

    return click.ClickException("\n".join(map(printable, str(error).split("\n"))))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def require_ok(results: "Sequence[Checked]") -> None:
    """Print the report on stderr, and exit with 1 if it has an error."""
    from peppy_validate import text_report

    if report := text_report(results):
        click.echo(report, err=True)
    if not all(checked.ok for checked in results):
        raise SystemExit(1)


def finish(
    results: "Sequence[Checked]",
    style: str,
    success: str,
    text: "Callable[[Sequence[Checked]], str] | None" = None,
) -> NoReturn:
    """Print the report, and exit with 1 if it has an error."""
    from peppy_validate import github_report, json_report, sarif_report, text_report

    reports = {
        "text": text or text_report,
        "json": json_report,
        "github": github_report,
        "sarif": sarif_report,
    }
    if report := reports[style](results):
        click.echo(report)
    ok = all(checked.ok for checked in results)
    if ok and style == "text":
        say(success)
    raise SystemExit(0 if ok else 1)
