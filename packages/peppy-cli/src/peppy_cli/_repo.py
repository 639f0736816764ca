"""`peppy repo`: the repositories of this machine, and the index of one repository."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ._options import (
    contracts_option,
    counted,
    expect_many_documents,
    failure,
    finish,
    format_option,
    resolver,
    say,
    say_all,
)

if TYPE_CHECKING:
    from peppy_validate import CachedItem, Listing, Repository

_PROGRESS_SECS = 2

ref_option = click.option("--ref", metavar="R", help="A branch, a tag or a full commit hash.")


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from peppy_validate import RepositoryError

        expect_many_documents()
        try:
            return super().invoke(ctx)
        except RepositoryError as error:
            raise failure(error) from None


@click.group(cls=_Group)
def repo() -> None:
    """Manage repositories of contracts, exposures and nodes.

    \b
    Example:
      peppy repo add examples --top && peppy repo refresh
    """


@repo.command()
@click.option("--empty", is_flag=True, help="Do not add the public hubs.")
def init(empty: bool) -> None:
    """Create the list of repositories, with the public hubs that it lacks.

    \b
    Examples:
      peppy repo init
      peppy repo init --empty
    """
    from peppy_validate import init_repositories

    path, added = init_repositories(defaults=not empty)
    for repository in added:
        say(f"Added {repository}")
    say(f"The repositories are listed in {path}")


@repo.command()
@click.argument("source")
@ref_option
@click.option("--top", is_flag=True, help="Give it priority over all others.")
def add(source: str, ref: str | None, top: bool) -> None:
    """Add SOURCE, a folder or a git URL, with the lowest priority.

    \b
    Examples:
      peppy repo add examples --top
      peppy repo add https://example.com/hub.git --ref v2
    """
    from peppy_validate import Source, add_repository, list_repositories

    added = add_repository(Source.parse(source, ref), top)
    if any(listing.excluded for listing in list_repositories() if listing.repository == added):
        say(f"Added {added}, but it is excluded; see `peppy repo exclude --undo`.")
    else:
        say(f"Added {added}. Run `peppy repo refresh` to read it.")


@repo.command()
@click.argument("id", type=int)
def remove(id: int) -> None:
    """Remove the repository that has ID, as `peppy repo list` shows it.

    \b
    Example:
      peppy repo remove 1000
    """
    from peppy_validate import remove_repository

    say(f"Removed {remove_repository(id)}")


@repo.command()
@click.argument("source")
@ref_option
@click.option("--undo", is_flag=True, help="Use SOURCE again.")
def exclude(source: str, ref: str | None, undo: bool) -> None:
    """Leave out SOURCE: a repository, or a folder within one.

    \b
    Examples:
      peppy repo exclude hub/drafts
      peppy repo exclude hub/drafts --undo
    """
    from peppy_validate import Source, exclude_source, include_source

    parsed = Source.parse(source, ref)
    if undo:
        include_source(parsed)
        say(f"{parsed} is no longer excluded.")
    elif affected := exclude_source(parsed):
        say(f"Excluded {parsed}, which affects {', '.join(map(str, affected))}.")
    else:
        say(f"Excluded {parsed}, but it matches no listed repository.")


@repo.command("list")
def list_() -> None:
    """Show each repository, in order of priority, and what the caches hold from it.

    \b
    Example:
      peppy repo list
    """
    from peppy_validate import list_repositories

    lines = []
    for listing in list_repositories():
        lines.append(_summary(listing))
        width = max((len(item.identity) for item in listing.items), default=0)
        for item in listing.items:
            line = f"  {item.kind:<12}  {item.identity:<{min(width, 48)}}  {item.path}"
            if winner := listing.shadowed.get(item.key):
                line += f"  (shadowed by repository {winner.id})"
            lines.append(f"{line}  ({_trouble(item)})" if item.problem else line)
    say_all(lines or ["No repositories; see `peppy repo add`."])


@repo.command()
@click.option("--strict", is_flag=True, help="Exit with 1 if a repository cannot be read.")
def refresh(strict: bool) -> None:
    """Read each repository into the caches.

    A repository or a document that cannot be read keeps its previous entries, with a warning.

    \b
    Example:
      peppy repo refresh --strict
    """
    import peppy_validate

    progress = _Progress()
    listings = peppy_validate.refresh(progress.show)
    progress.line.clear()
    for listing in listings:
        say(_summary(listing), err=bool(listing.cached.problem))
        for item in listing.items:
            if item.problem:
                say(f"  warning: {item.kind} `{item.identity}`: {_trouble(item)}", err=True)
    if strict and any(listing.cached.problem for listing in listings):
        raise SystemExit(1)


@repo.command()
@click.argument("path", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("--check", is_flag=True, help="Write nothing; fail unless the index is current.")
@click.option(
    "--validate-mcp-exposures",
    "validate",
    is_flag=True,
    help="Also check every exposure against its contracts.",
)
@contracts_option
@format_option
def index(path: str, check: bool, validate: bool, contracts: Sequence[str], style: str) -> None:
    """Write or check peppy_repository.json5, the index of the repository at PATH.

    \b
    Examples:
      peppy repo index
      peppy repo index . --check --validate-mcp-exposures
    """
    from peppy_validate import check_repository, write_index

    if contracts and not validate:
        raise click.UsageError("--contracts has an effect only with --validate-mcp-exposures")
    results = (check_repository if check else write_index)(
        path, resolver(contracts) if validate else None
    )
    success = f"{results[0].path} is {'' if check else 'now '}current."
    if validate:
        exposures = sum(checked.kind == "mcp_exposure" for checked in results)
        success += f" No errors in {counted(exposures, 'exposure')}."
    elif check:
        success += " Exposures are checked only with --validate-mcp-exposures."
    finish(results, style, success)


def _summary(listing: "Listing") -> str:
    cached, items = listing.cached, counted(len(listing.items), "item")
    if listing.excluded:
        state = "excluded"
    elif cached.problem:
        kept = f"; keeping {items} from {cached.refreshed}" if cached.refreshed else ""
        state = f"cannot be read: {cached.problem}{kept}"
    elif cached.refreshed:
        commit = f" of commit {cached.commit[:12]}" if cached.commit else ""
        shadowed = f", {len(listing.shadowed)} shadowed" if listing.shadowed else ""
        state = f"{items}{commit}{shadowed}, read at {cached.refreshed}"
    else:
        state = "not read yet; run `peppy repo refresh`"
    return f"{listing.repository.id}  {listing.repository.source}: {state}"


def _trouble(item: "CachedItem") -> str:
    return f"{item.problem}{'' if item.text is None else '; keeping its previous content'}"


class _Progress:
    """On a terminal, one line that is redrawn. In a log, a line now and then."""

    def __init__(self) -> None:
        from ._terminal import StatusLine

        self.line = StatusLine()
        self._last: tuple[Repository | None, float] = (None, -_PROGRESS_SECS)

    def show(self, repository: "Repository | None", text: str) -> None:
        now = time.monotonic()
        if repository != self._last[0] or not repository:
            self.line.clear()
            say(f"{repository or 'refresh'}: {text}", err=True)
        elif self.line.redraws or now - self._last[1] >= _PROGRESS_SECS:
            self.line.show(f"  {text}")
        else:
            return
        self._last = repository, now
