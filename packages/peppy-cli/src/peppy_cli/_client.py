"""`peppy mcp list`, `read`, `watch`, `call` and `doctor`: a client for the terminal."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from ._extra import needs_stack
from ._options import failure, say

if TYPE_CHECKING:
    from peppy_mcp_server import client


def _checked_url(context: click.Context, argument: click.Parameter, url: str) -> str:
    with needs_stack():
        from peppy_mcp_server import client

        try:
            client.check_url(url)
        except client.ClientError as error:
            raise click.BadParameter(str(error)) from None
    return url


def _checked_output(context: click.Context, option: click.Parameter, path: str | None) -> Any:
    """Now, since a tool cannot be called again for the picture that it gave."""
    if path == "-":
        raise click.BadParameter("name a file; without this option, the JSON holds the picture")
    if path is not None and (os.path.isfile(path) or not os.path.exists(path)):
        folder = os.path.dirname(os.path.realpath(path))
        if not (path and os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise click.BadParameter(f"{path!r} is not in a folder that can be written")
    return path


def _names(kind: str, context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """For the shell. It hands these back to itself, so only plain words are offered."""
    import re

    url, token_file = context.params.get("url") or "", context.params.get("token_file")
    with suppress(click.ClickException), _connected(url, token_file, timeout=1) as endpoint:
        names = (each["name"] for each in getattr(endpoint, kind)())
        return [n for n in names if n.startswith(typed) and re.fullmatch(r"[\w.-]+", n)]
    return []


def _endpoint_options(command: Callable[..., None]) -> Callable[..., None]:
    token = click.option(
        "--token-file",
        metavar="FILE",
        help="Send the bearer token in this file.  "
        "[default: $PEPPY_MCP_TOKEN or $PEPPY_MCP_TOKEN_FILE, if set]",
    )
    as_json = click.option(
        "--json",
        "as_json",
        is_flag=True,
        callback=lambda _, __, given: given or not (sys.stdout and sys.stdout.isatty()),
        help="Print JSON on a terminal too, as in a pipe.",
    )
    return click.argument("url", callback=_checked_url)(token(as_json(command)))


output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, readable=False, writable=True),
    callback=_checked_output,
    help="Save the picture, a JPEG or PNG, to this file, and print the other fields.",
)

resource_argument = click.argument("name", shell_complete=partial(_names, "resources"))


@click.command("list")
@_endpoint_options
def list_(url: str, token_file: str | None, as_json: bool) -> None:
    """List the resources and tools of the endpoint at URL.

    \b
    Examples:
      peppy mcp list http://127.0.0.1:8900/camera_and_recording/v1/mcp
      peppy mcp list $URL | jq -r '.tools[].name'
    """
    with _connected(url, token_file) as endpoint:
        resources, tools = endpoint.resources(), endpoint.tools()
    if as_json:
        _print_json({"resources": resources, "tools": tools})
    else:
        from ._readable import listing

        _print(listing(resources, tools))


@click.command()
@_endpoint_options
@resource_argument
@output_option
def read(url: str, token_file: str | None, as_json: bool, name: str, output: str | None) -> None:
    """Print the latest snapshot of the resource NAME.

    \b
    Examples:
      peppy mcp read $URL front_camera.latest_frame --output frame.jpg
      peppy mcp read $URL arm.joint_states | jq .positions
    """
    with _connected(url, token_file) as endpoint:
        answer = endpoint.read(name)
    _show(_saved(answer, output), as_json)


@click.command()
@_endpoint_options
@resource_argument
@output_option
@click.option("-n", "--count", metavar="N", type=click.IntRange(1, 2**31), help="Stop after N.")
def watch(
    url: str,
    token_file: str | None,
    as_json: bool,
    name: str,
    output: str | None,
    count: int | None,
) -> None:
    """Print each snapshot of the resource NAME until Ctrl-C. JSON has one on each line.

    \b
    Examples:
      peppy mcp watch $URL arm.joint_states
      peppy mcp watch $URL arm.joint_states --count 100 > states.jsonl
    """
    from ._terminal import Departure, styled

    Departure(sys.exit)
    with _connected(url, token_file) as endpoint:
        answers = endpoint.watch(name, lambda why: say(f"Waiting: {why}", err=True))
        for answer in islice(answers, count):
            if not as_json:
                click.echo(styled(f"--- {time.strftime('%H:%M:%S')}", dim=True))
            try:
                _show(_saved(answer, output), as_json)
            except BrokenPipeError:
                os._exit(0)  # Its reader has had enough. Flushing at exit would fail again.


@click.command()
@_endpoint_options
@click.argument("name", shell_complete=partial(_names, "tools"))
@click.argument("text", metavar="[JSON]", default="{}")
@output_option
@click.option("-y", "--yes", is_flag=True, help="Confirm the action without being asked.")
def call(
    url: str,
    token_file: str | None,
    as_json: bool,
    name: str,
    text: str,
    output: str | None,
    yes: bool,
) -> None:
    """Call the tool NAME once, and print its answer.

    JSON is an object of arguments, or `-` to read that from standard input. An action shows its
    progress, and Ctrl-C cancels its goal. One that needs confirmation asks on a terminal; anywhere
    else it runs only with --yes.

    \b
    Examples:
      peppy mcp call $URL front_camera.set_brightness '{"value": 20}'
      peppy mcp call $URL recorder.record_episode '{"episode_name": "first"}'
    """
    from ._terminal import Departure

    arguments = _arguments(text)
    leave = partial(sys.exit, 1)
    departure = Departure(leave, signal.SIGTSTP)  # Suspended, we would leave the robot moving.
    try:
        with _connected(url, token_file) as endpoint:
            pending = endpoint.call(name, arguments)
            departure.react = pending.cancel
            with pending:
                _follow(pending, yes)
            answer = pending.result()
        if not departure.signal:
            departure.react = leave
        try:
            answer = _saved(answer, output)
        finally:  # The tool has run, so its answer is never lost.
            _show(answer, as_json)
    except click.ClickException as error:
        if not departure.signal:
            raise
        with suppress(OSError):
            error.show()
        leave()
    finally:
        departure.complete()


@click.command()
@_endpoint_options
@click.option(
    "--seconds",
    metavar="S",
    type=click.FloatRange(0.1, 3600),
    default=2.0,
    show_default=True,
    help="For how long rates are measured.",
)
def doctor(url: str, token_file: str | None, as_json: bool, seconds: float) -> None:
    """Say why nothing arrives: each resource's state, age and rate. It calls no tool.

    The status is 1 unless every resource is fresh.

    \b
    Example:
      peppy mcp doctor http://127.0.0.1:8900/camera_and_recording/v1/mcp
    """
    if seconds != seconds:
        raise click.BadParameter("nan is no duration", param_hint="--seconds")
    with _connected(url, token_file) as endpoint:
        from peppy_mcp_server import client

        resources = client.diagnose(endpoint, seconds)
    if as_json:
        _print_json({"resources": [each._asdict() for each in resources]})
    else:
        from ._readable import health

        _print(health(resources))
    if any(each.state != "fresh" for each in resources):
        raise SystemExit(1)


CLIENT_COMMANDS = (list_, read, watch, call, doctor)


@contextmanager
def _connected(url: str, token_file: str | None, **options: float) -> "Iterator[client.Client]":
    with needs_stack():
        from peppy_mcp_server import client
        from peppy_stack import configured_token

        try:
            yield client.Client(url, configured_token(token_file), **options)
        except client.ClientError as error:
            # A provider may have written the later lines, which must not pass for ours.
            raise failure(Exception(str(error).replace("\n", "\n  "))) from None


def _arguments(text: str) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return members

    try:
        source = sys.stdin.buffer.read() if text == "-" and sys.stdin else text
        arguments = json.loads(source, object_pairs_hook=unique)
        if not isinstance(arguments, dict):
            raise ValueError("this is no object")
    except (ValueError, RecursionError) as error:
        message = f"""{error}; write the arguments like '{{"value": 20}}'"""
        raise click.BadParameter(message, param_hint="JSON") from None
    return arguments


def _follow(pending: "client.ToolCall", yes: bool) -> None:
    from peppy_mcp_server import client

    from ._terminal import StatusLine, is_terminal

    status = StatusLine()
    try:
        for event in pending:
            if not isinstance(event, client.Question):
                status.show(event.message)
            elif yes:
                pending.answer(event, True)
            elif is_terminal(sys.stdin) and is_terminal(sys.stderr):
                status.clear()
                for line in event.message.split("\n"):
                    say(line, err=True)
                status.ask("Confirm?", partial(pending.answer, event))
            else:
                say("It needs confirmation: run this on a terminal, or give --yes.", err=True)
                pending.answer(event, False)
    finally:
        status.clear()


def _saved(answer: "client.Answer", path: str | None) -> "client.Answer":
    """What is left to print."""
    if path is None:
        return answer
    if not (picture := answer.picture()):
        raise click.ClickException("the answer holds no JPEG or PNG to save")
    with needs_stack():
        picture.save(path)
    return answer.without(picture.field)


def _show(answer: "client.Answer", as_json: bool) -> None:
    if as_json:
        _print_json(answer.value)
    else:
        from ._readable import fields

        _print(fields(answer))


def _print_json(value: Any) -> None:
    _print([json.dumps(value)])  # In ASCII, so nothing in it can steer a terminal.


def _print(lines: Iterable[str]) -> None:
    try:
        click.echo("\n".join(lines))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"cannot write the output: {error.strerror}") from None
