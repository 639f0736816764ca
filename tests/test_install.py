"""The packages as users install them, outside the checkout. Needs the package index."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from support.client import Client
from support.documents import EXAMPLES, FIXTURES, ROOT
from support.hubs import project_in_git
from support.processes import free_port, peppy, serving
from support.stacks import LAUNCHER, robot

UV = os.environ.get("UV") or shutil.which("uv")

pytestmark = pytest.mark.timeout(600)
needs_uv = pytest.mark.skipif(not UV, reason="uv is not installed")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--all-packages", "--out-dir", folder, cwd=ROOT)  # By way of the sdists.
    return {wheel.name.partition("-")[0]: wheel for wheel in folder.glob("*.whl")}


def install(folder, wheels):
    run(UV, "venv", "--python", sys.executable, folder / "venv", cwd=folder)
    run(UV, "pip", "install", "--python", folder / "venv", *wheels, cwd=folder)
    return folder / "venv/bin/peppy"


async def assert_demo_works(program, folder):
    with serving("demo", program=program, cwd=folder) as demo:
        async with Client(demo.url) as client:
            assert (await client.first_snapshot("front_camera.latest_frame"))["width"] == 640
            assert "structuredContent" in await client.call("front_camera.info")


@needs_uv
async def test_the_demo_and_a_launch_run_from_wheels(tmp_path, wheels, machine):
    program = install(tmp_path, wheels.values())
    await assert_demo_works(program, tmp_path)
    machine.env["PATH"] = os.defpath  # With no Python that has our packages.
    hub = robot(tmp_path / "hub", free_port())
    assert "3 instances" in machine.ok(
        "stack", "launch", LAUNCHER, "--contracts", hub, program=program
    )
    machine.ok("stack", "stop", program=program)


@needs_uv
async def test_the_demo_runs_as_a_tool_installed_from_git(tmp_path):
    source = project_in_git(tmp_path / "source")
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    command = (UV, "tool", "install", "--python", sys.executable, f"git+{source.as_uri()}")
    run(*command, env=os.environ | folders, cwd=tmp_path)
    shutil.rmtree(source)
    await assert_demo_works(tmp_path / "bin/peppy", tmp_path)


@needs_uv
def test_the_command_alone_checks_documents_and_names_the_extra_for_serving(tmp_path, wheels):
    names = ("cli", "validate", "mapping", "schema")
    program = install(tmp_path, [wheels[f"peppy_{name}"] for name in names])
    installed = run(UV, "pip", "list", "--python", tmp_path / "venv", cwd=tmp_path).lower()
    assert not re.search("zenoh|pillow|starlette|capnp", installed)

    bench = ("bench:v1", "--contracts", FIXTURES)
    assert peppy("mcp", "catalog", *bench, program=program).returncode == 0
    launcher = (LAUNCHER, "--contracts", EXAMPLES)
    assert peppy("stack", "resolve", *launcher, program=program).returncode == 0
    serves = (["demo"], ["mcp", "run", *bench, "--mock"], ["zenoh", "mcp"])
    for command in (*serves, ["stack", "launch", *launcher]):
        done = peppy(*command, program=program)
        assert done.returncode == 1 and "peppy-cli[serve]" in done.stderr


@pytest.mark.parametrize("package", sorted(ROOT.glob("packages/*")), ids=lambda path: path.name)
def test_a_package_declares_what_it_imports(package):
    """The shared environment would hide a missing dependency."""
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    extras = project.get("optional-dependencies", {}).get("serve", [])
    declared = {re.match(r"[\w-]+", line)[0] for line in [*project["dependencies"], *extras]}
    modules = set()
    for file in package.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    owners = packages_distributions()
    needed = {owners.get(module, [module])[0] for module in modules - sys.stdlib_module_names}
    assert {name.lower().replace("_", "-") for name in needed} == declared
