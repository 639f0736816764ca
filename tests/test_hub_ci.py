"""The three ways of docs/checking.md to check a hub, as written there. Needs the package index.

This project and both hubs are local git repositories, in place of their public URLs.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from support.documents import ROOT
from support.hubs import commit, git, hub, project_in_git, swap

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed"),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return project_in_git(tmp_path_factory.mktemp("project") / "our project")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A clone of a hub of exposures, whose contract is in another hub."""
    commit(hub(tmp_path / "contracts-hub", "rig"))
    commit(hub(tmp_path / "mcp-hub", "bench"))
    git(tmp_path, "clone", "mcp-hub", "a checkout")
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    return tmp_path / "a checkout"


def from_the_docs(words, project, checkout):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/checking.md").read_text(), re.DOTALL)
    [block] = (block for block in blocks if words in block)
    contracts = (checkout.parent / "contracts-hub").as_uri()
    block = block.replace("https://github.com/Peppy-bot/contracts-hub.git", contracts)
    block = block.replace("https://github.com/OWNER/REPO", project.as_uri())
    assert "https:" not in block
    return block.replace("REF", git(project, "rev-parse", "HEAD"))


def bash(script, folder, **variables):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, cwd=folder, env=environment, **pipes)


def assert_passes_then_fails(run, checkout, words):
    done = run()
    assert done.returncode == 0, done.stdout
    swap(checkout / "bench.json5", '"store"', '"stor"')
    done = run()
    assert done.returncode == 1 and words in done.stdout, done.stdout


def test_the_commands_for_any_ci(project, checkout, tmp_path):
    script = from_the_docs("uv tool install", project, checkout)
    tools = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    homes = (tmp_path / name for name in ("first", "second"))

    def run():
        path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
        return bash(script, checkout, PATH=path, PEPPY_HOME=next(homes), **tools)

    assert_passes_then_fails(run, checkout, "at bench.json5:66:19 [unknown-member]")
    assert (tmp_path / "bin/peppy").exists() and not list(tmp_path.glob("tools/**/zenoh"))


def test_the_github_workflow(project, checkout, tmp_path):
    """Plays the runner's part: it fetches the action, and runs each step with its inputs."""
    workflow = yaml.safe_load(from_the_docs("runs-on", project, checkout))
    _, step = workflow["jobs"]["check"]["steps"]
    git(tmp_path, "clone", project.as_uri(), "the action")
    git(tmp_path / "the action", "checkout", step["uses"].partition("@")[2])
    action = yaml.safe_load((tmp_path / "the action/action.yml").read_text())
    assert step["with"].keys() <= action["inputs"].keys()
    inputs = {name: declared["default"] for name, declared in action["inputs"].items()} | step[
        "with"
    ]
    expressions = {f"${{{{ inputs.{name} }}}}": value for name, value in inputs.items()}
    runner = {"GITHUB_ACTION_PATH": tmp_path / "the action", "RUNNER_TEMP": tmp_path}

    def run():
        for each in action["runs"]["steps"]:
            variables = {name: expressions[value] for name, value in each.get("env", {}).items()}
            done = bash(each["run"], checkout, GITHUB_WORKSPACE=checkout, **runner, **variables)
            if done.returncode:
                break
        return done

    annotation = "\n::error file=bench.json5,line=66,col=19,title=unknown-member::"
    assert_passes_then_fails(run, checkout, annotation)

    git(checkout, "checkout", ".")
    expressions["${{ inputs.repositories }}"] += (tmp_path / "unreachable").as_uri()
    assert run().returncode == 1


def test_the_pre_commit_hooks(project, checkout, tmp_path):
    (checkout / ".pre-commit-config.yaml").write_text(from_the_docs("hooks:", project, checkout))
    commit(hub(checkout))

    def run():
        command = f"'{sys.executable}' -m pre_commit run --all-files"
        return bash(command, checkout, PRE_COMMIT_HOME=tmp_path / "pre-commit")

    assert_passes_then_fails(run, checkout, "[unknown-member]")
    git(checkout, "mv", "rig.json5", "moved.json5")
    assert "[index-moved]" in run().stdout
