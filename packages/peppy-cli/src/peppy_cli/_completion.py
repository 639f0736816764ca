"""`peppy completion`. The script that it prints asks `peppy` again at each Tab."""

import os

import click

_SHELLS = ("bash", "zsh", "fish")
_VARIABLE = "_PEPPY_COMPLETE"


@click.command()
@click.argument("shell", type=click.Choice(_SHELLS))
def completion(shell: str) -> None:
    """Print the script that sets up Tab in a shell.

    It completes commands, options and files, and after a URL the names of that endpoint.

    \b
    Examples:
      eval "$(peppy completion bash)"    # in ~/.bashrc; likewise for zsh
      peppy completion fish > ~/.config/fish/completions/peppy.fish
    """
    from click.shell_completion import shell_complete

    root = click.get_current_context().find_root().command
    raise SystemExit(shell_complete(root, {}, "peppy", _VARIABLE, f"{shell}_source"))


def _offer_files() -> None:
    """Most arguments are a path or a name, for which click alone would offer nothing at all."""
    from click import shell_completion as shells

    class WithFiles(shells.ShellComplete):
        def get_completions(self, args: list[str], incomplete: str) -> list[shells.CompletionItem]:
            # bash makes each colon of a URL a word of its own.
            words = "\0".join(args).replace("\0:\0", ":").split("\0") if args else []
            found = super().get_completions(words, incomplete)
            return found or [shells.CompletionItem(incomplete, type="file")]

    for base in (shells.BashComplete, shells.ZshComplete, shells.FishComplete):
        shells.add_completion_class(type(base.__name__, (WithFiles, base), {}))


if _VARIABLE in os.environ:
    _offer_files()
