"""The options that say what fills an exposure's targets, for `mcp run` and `mcp config`."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ._catalog import load_catalogs
from ._options import contracts_option

if TYPE_CHECKING:
    from peppy_stack import Deployment

port_option = click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=8900,
    show_default=True,
    help="The port on 127.0.0.1; 0 picks a free one.",
)


def _parse_links(
    context: click.Context, option: click.Parameter, values: Sequence[str]
) -> dict[str, tuple[str, str | None]]:
    links: dict[str, tuple[str, str | None]] = {}
    for value in values:
        target, _, where = value.partition("=")
        instance, at, core_node = where.partition("@")
        if not target or not instance or (at and not core_node):
            raise click.BadParameter(f"{value!r} is not TARGET=INSTANCE[@CORE_NODE]")
        if target in links:
            raise click.BadParameter(f"target {target!r} is linked twice")
        links[target] = instance, core_node or None
    return links


_OPTIONS = [
    contracts_option,
    click.option(
        "--mock", is_flag=True, help="Fill each target with a provider made from its contract."
    ),
    click.option(
        "--link",
        "links",
        metavar="TARGET=INSTANCE[@CORE_NODE]",
        multiple=True,
        callback=_parse_links,
        help="Fill a target with a running instance. Give one for each target.",
    ),
    click.option(
        "--connect",
        metavar="tcp/HOST:PORT",
        help="The stack's Zenoh router.  [default: that of the daemon running here]",
    ),
    click.option(
        "--listen", metavar="tcp/HOST:PORT", help="Host the Zenoh router in this process."
    ),
    click.option(
        "--namespace", metavar="NS", help="The stack's Zenoh namespace.  [default: local]"
    ),
]


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command passes them on to `Targets`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source is not click.core.ParameterSource.DEFAULT


class Targets(NamedTuple):
    contracts: Sequence[str]
    mock: bool
    links: dict[str, tuple[str, str | None]]
    connect: str | None
    listen: str | None
    namespace: str | None

    def check_usage(self) -> None:
        if self.mock == bool(self.links):
            raise click.UsageError("give either --mock, or a --link for each target")
        if self.connect and self.listen:
            raise click.UsageError("give either --connect or --listen, not both")

    def deployment(self, exposures: Sequence[str], **transport: Any) -> "Deployment":
        import peppy_stack

        catalogs = load_catalogs(exposures, self.contracts)
        return peppy_stack.Deployment(
            catalogs,
            links={target: peppy_stack.Link(*link) for target, link in self.links.items()},
            providers=peppy_stack.mocks(catalogs) if self.mock else {},
            connect=self.connect,
            listen=self.listen,
            namespace=self.namespace,
            **transport,
        )

    def arguments(self) -> Iterator[str]:
        """The options again, for a command that runs in another folder."""
        yield from (f"--contracts={os.path.abspath(folder)}" for folder in self.contracts)
        if self.mock:
            yield "--mock"
        for target, link in self.links.items():
            yield f"--link={target}={'@'.join(filter(None, link))}"
        for name in ("connect", "listen", "namespace"):
            if value := getattr(self, name):
                yield f"--{name}={value}"
