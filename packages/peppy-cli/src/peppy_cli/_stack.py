"""`peppy stack`: resolve, launch, list and stop."""

import json
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ._extra import needs_stack
from ._options import contracts_option, counted, named_at, require_ok, resolver, say, say_all
from ._table import table

if TYPE_CHECKING:
    from peppy_stack import Status
    from peppy_validate import Plan

_Command = TypeVar("_Command", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def stack() -> None:
    """Check, launch, list and stop the instances of a launcher.

    \b
    Example:
      peppy stack launch mcp_camera_and_recording
    """


def _launcher_options(command: _Command) -> _Command:
    place = click.option(
        "--place",
        "places",
        metavar="NAME@CORE_NODE",
        multiple=True,
        callback=named_at,
        help="Put a placeholder of `core_nodes` on a machine; `self` is this one. May repeat.",
    )
    local = click.option("--local", is_flag=True, help="Put every placeholder on this machine.")
    return click.argument("launcher")(place(local(contracts_option(command))))


@stack.command()
@_launcher_options
@json_option
def resolve(as_json: bool, **options: Any) -> None:
    """Check LAUNCHER and print its plan. Nothing is started or written.

    LAUNCHER is a file, or the name of one in a repository.

    \b
    Example:
      peppy stack resolve mcp_camera_and_recording --contracts examples
    """
    plan = _plan(**options, to_launch=False)
    if as_json:
        click.echo(json.dumps(plan.to_json(), indent=2))
    else:
        say_all(_plan_lines(plan))


@stack.command()
@_launcher_options
def launch(**options: Any) -> None:
    """Build and start LAUNCHER, in place of the stack that runs.

    It starts a daemon if none runs, and returns when every instance is healthy.

    \b
    Examples:
      peppy stack launch mcp_camera_and_recording
      peppy stack launch split.json5 --place robot@arm-pc --place desk@self
    """
    with needs_stack():
        import peppy_stack

        plan = _plan(**options, to_launch=True)
        peppy_stack.launch(plan, lambda text: say(text, err=True))
    instances = list(plan.instances)
    say(f"Launched {plan.launcher}: {counted(len(instances), 'instance')}.")
    for each in instances:
        for url in each.endpoints:
            say(f"Serving {url}{f' on {each.core_node}' if each.core_node else ''}")


@stack.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Show the instances of the running stack, and the endpoints that they serve.

    \b
    Examples:
      peppy stack list
      peppy stack list --json | jq -r '.instances[].endpoints[]'
    """
    from dataclasses import asdict, replace

    with needs_stack():
        import peppy_stack

        status = peppy_stack.status()
    if as_json:
        listed = status if status.launcher else replace(status, instances=())
        click.echo(json.dumps(asdict(listed), indent=2))
    else:
        say_all(_status_lines(status))


@stack.command()
def stop() -> None:
    """Stop the stack, servers first, and a daemon that `stack launch` started.

    \b
    Example:
      peppy stack stop
    """
    with needs_stack():
        import peppy_stack

        stopped = peppy_stack.stop(lambda text: say(text, err=True))
    say("The stack is stopped." if stopped else "No stack is running.")


def _plan(
    launcher: str, places: dict[str, str], local: bool, contracts: Sequence[str], to_launch: bool
) -> "Plan":
    """The plan, or else the report on stderr and status 1."""
    from peppy_validate import resolve_launcher

    if places and local:
        raise click.UsageError("give either --place or --local, not both")
    here = ["self"]
    if places and find_spec("peppy_stack"):
        with needs_stack():
            import peppy_stack

            here.append(peppy_stack.core_node_name())
    bound = {name: None if core in here else core for name, core in places.items()}
    resolved = resolve_launcher(
        launcher, resolver(contracts), bound or None, local=local, to_launch=to_launch
    )
    require_ok(resolved.results)
    assert resolved.plan
    return resolved.plan


def _plan_lines(plan: "Plan") -> Iterator[str]:
    yield f"Launcher {plan.launcher}, in the order of starting:"
    for each in plan.instances:
        node = plan.nodes[each.node]
        yield ""
        yield f"{each.instance_id} ({each.node})"
        yield f"  source     {node.source}"
        if each.placeholder:
            yield f"  core node  {each.placeholder}{f'@{each.core_node}' if each.core_node else ''}"
        if each.arguments:
            yield f"  arguments  {json.dumps(each.arguments, ensure_ascii=False)}"
        for name, value in each.env_vars.items():
            yield f"  env        {name}={value}"
        for slot, linked in each.links.items():
            filled = ", ".join(linked) or "nothing"
            yield f"  link       {slot} ({node.manifest.slots[slot].identity}) -> {filled}"
        for url in each.endpoints:
            yield f"  endpoint   {url}"


def _status_lines(status: "Status") -> Iterator[str]:
    if status.daemon_pid:
        yield f"Core node {status.core_node}, daemon pid {status.daemon_pid}"
    if not status.launcher:
        yield "No stack is running."
        return
    if not status.daemon_pid:
        yield "No daemon answers for this stack. `peppy stack stop` stops what is left of it."
    placed = status.coordinator != status.core_node
    yield f"Stack {status.launcher}{f', launched from {status.coordinator}' if placed else ''}"
    yield ""
    rows = [
        (i.node, i.instance_id, i.core_node, str(i.pid or ""), i.description)
        for i in status.instances
    ]
    yield from table(("NODE", "INSTANCE", "CORE NODE", "PID", "STATE"), rows)
    if served := [(i.node, i.instance_id, url) for i in status.instances for url in i.endpoints]:
        yield from ("", "Instance endpoints", "")
        yield from table(("NODE", "INSTANCE", "ENDPOINT"), served)
