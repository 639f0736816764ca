"""What every command has: examples, completion and a version."""

import os
import re
import shlex
import subprocess
from importlib.metadata import version

import click
import pytest

from peppy_cli import main
from support.documents import ROOT
from support.processes import PEPPY, peppy


def commands(command=main, path=("peppy",)):
    if not isinstance(command, click.Group):
        yield path, command
        return
    context = click.Context(command)
    for name in command.list_commands(context):
        yield from commands(command.get_command(context, name), (*path, name))


COMMANDS = dict(commands())
HELPED = COMMANDS | {("peppy",): main, ("peppy", "mcp"): main.commands["mcp"]}


@pytest.mark.parametrize("path", HELPED, ids=" ".join)
def test_each_command_has_examples_that_name_real_commands_and_options(path):
    examples = HELPED[path].help.partition("Example")[2]
    lines = re.findall(r"\bpeppy [^|>#)\n]*", examples)
    assert lines
    for words in map(shlex.split, lines):
        [command] = [each for named, each in COMMANDS.items() if named == (*words[: len(named)],)]
        known = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


def test_version():
    assert peppy("--version").stdout == f"peppy, version {version('peppy-cli')}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("mcp do", "doctor"),
        ("mcp read --out", "--output"),
        ("mcp config gem", "gemini-cli"),
        ("mcp check exam", "files: -o default"),
    ],
)
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(peppy completion bash)"
        compopt() {{ echo "files: $1 $2"; }}
        COMP_WORDS=(peppy {typed}) COMP_CWORD={len(typed.split())}
        _peppy_completion peppy
        echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{PEPPY.parent}:{os.environ['PATH']}"}
    options = {"cwd": ROOT, "env": environment, "capture_output": True, "text": True}
    done = subprocess.run(["bash", "-c", script], **options)
    assert (done.stdout.strip(), done.stderr) == (offered, "")


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_script(shell):
    assert f"_PEPPY_COMPLETE={shell}_complete" in peppy("completion", shell).stdout
