"""Small repositories in folders and in git, and what `peppy` says about them."""

import json
import shutil
import subprocess

from peppy_validate import Caches, Source, add_repository, init_repositories, write_index
from support.documents import FIXTURES, ROOT, edited, write
from support.processes import peppy


def hub(folder, *fixtures):
    """An indexed repository with copies of fixtures: by default `rig` and `bench`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in fixtures or ("rig", "bench"):
        shutil.copy(FIXTURES / f"{name}.json5", folder)
    write_index(folder)
    return folder


def labelled(folder, label):
    """An indexed repository whose `rig` can be told from any other."""
    write(folder / "rig.json5", edited("rig", {"manifest.labels": [label]}))
    write_index(folder)
    return folder


def winner():
    """The label of the `rig` that the caches give."""
    return Caches().contract("rig:v1-b").labels[0]


def listed(*sources):
    """Make these the only repositories, in order of priority."""
    init_repositories(defaults=False)
    return [add_repository(Source.parse(str(source))) for source in sources]


def document(kind, name, tag="v1", **rest):
    return {"peppy_schema": f"{kind}/v1", "manifest": {"name": name, "tag": tag}, **rest}


def swap(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    unsigned = ("-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false")
    command = ["git", "-C", folder, *identity, *unsigned, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder):
    """Commit all that is in a folder, on `main`, and give the commit's hash."""
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


def project_in_git(folder):
    """This project as it is on disk, committed in `folder`."""
    tools = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", ".hypothesis", "__pycache__", "dist"
    )
    shutil.copytree(ROOT, folder, symlinks=True, ignore=tools)
    commit(folder)
    return folder


def reported(*arguments, **options):
    """The status of a command, and the violations that it prints as JSON."""
    done = peppy(*arguments, "--format", "json", **options)
    return done.returncode, json.loads(done.stdout)["violations"]
