"""Makes a shipped node ready to run: derives a server, or fetches, copies and builds a folder."""

import asyncio
import hashlib
import json
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from peppy_schema import InvalidDocument, NodeManifest, draft_node, read_document
from peppy_validate import Checkout, RepositoryError, Server, write_atomically

from .._errors import StackError
from . import copies, logs, processes
from .folder import built_in_folder, folder
from .installation import PEPPY
from .messages import Say, ShippedNode

DAEMON_MARK = "the daemon"
"""Of the `git` that it runs. No instance has a space in its id."""

_BUILD_MARK = "a build"


@dataclass(frozen=True, slots=True)
class Built:
    name: str
    tag: str
    command: Sequence[str]
    folder: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)


async def build_all(nodes: Sequence[ShippedNode], say: Say) -> dict[str, Built]:
    """One at a time, since a compiler uses every core. Raises `StackError`."""
    shutil.rmtree(folder() / "checkouts", ignore_errors=True)
    builder, built = _Builder(say), {}
    try:
        for node in nodes:
            try:
                built[node.identity] = await builder.build(node)
            except (StackError, RepositoryError, InvalidDocument, OSError, ValueError) as error:
                raise StackError(f"node `{node.identity}` cannot be prepared: {error}") from None
    finally:
        await builder.close()
    return built


def remove_older(built: Collection[Built]) -> None:
    """Delete the other builds of these nodes, once nothing runs from them."""
    for kept in filter(None, (each.folder for each in built)):
        for other in kept.parent.parent.iterdir():
            if other != kept.parent:
                shutil.rmtree(other, ignore_errors=True)


class _Builder:
    def __init__(self, say: Say) -> None:
        self._say = say
        self._stop = threading.Event()
        self._checkouts: dict[tuple[str, str], Path] = {}

    async def build(self, node: ShippedNode) -> Built:
        if node.spec is not None:
            return await asyncio.to_thread(_derive, node)
        if not re.fullmatch(r"[\w-]+:[\w-]+", node.identity):
            raise StackError("that is not a `name:tag`")
        # A commit never changes, so its build is kept. A folder may have, so it is built anew.
        key = hashlib.sha256(repr(node.checkout).encode()).hexdigest()[:16]
        home = folder().joinpath("builds", *node.identity.split(":"))
        root = home / (key if node.checkout else secrets.token_hex(8))
        copy, finished = root / "node", root / "finished.json5"
        if finished.exists():
            manifest = _manifest(finished, node)
        else:
            path = await self._fetch(node.checkout) if node.checkout else Path(node.path)
            manifest = _manifest(path, node)
            try:
                await self._build(manifest, path.parent, copy, home / "build.log")
            except BaseException:
                await self.close()
                shutil.rmtree(root, ignore_errors=True)
                raise
            write_atomically(finished, manifest.document.content)
        return Built(manifest.name, manifest.tag, manifest.run_cmd, copy)

    async def close(self) -> None:
        self._stop.set()
        await processes.end([DAEMON_MARK, _BUILD_MARK], (), grace=2)
        await asyncio.to_thread(shutil.rmtree, folder() / "checkouts", ignore_errors=True)

    async def _fetch(self, checkout: Checkout) -> Path:
        """The path of the manifest."""
        if (key := (checkout.url, checkout.commit)) not in self._checkouts:
            self._say(f"Fetching {checkout}")
            (folder() / "checkouts").mkdir(exist_ok=True)
            root = Path(tempfile.mkdtemp(dir=folder() / "checkouts")).resolve()
            await asyncio.to_thread(checkout.fetch, root, lambda _: None)
            self._checkouts[key] = root
        path = self._checkouts[key] / checkout.path
        if not path.resolve().is_relative_to(self._checkouts[key]):
            raise StackError(f"{checkout.path} leaves its repository")
        return path

    async def _build(self, manifest: NodeManifest, source: Path, copy: Path, log: Path) -> None:
        shutil.rmtree(copy, ignore_errors=True)
        # A build would take a copied environment for its own, and so change the original.
        skipped = (".git", ".venv") if manifest.build_cmd else (".git",)
        await asyncio.to_thread(copies.copy_source, source, copy, skipped, self._stop)
        if not manifest.build_cmd:
            return
        self._say(f"Building {manifest.identity}; its log is {log}")
        env = processes.environment(_BUILD_MARK, {})
        process = await processes.spawn(_expanded(manifest.build_cmd, env), copy, env, log)
        if status := await process.wait():
            raise StackError(f"its `build_cmd` {processes.ending(status)}\n{logs.quoted(log)}")


def _expanded(command: Sequence[str], env: Mapping[str, str]) -> list[str]:
    if len(command) == 1:
        return ["sh", "-c", *command]
    return [re.sub(r"\$\{(\w+)\}", lambda found: env.get(found[1], ""), part) for part in command]


def _manifest(path: Path, node: ShippedNode) -> NodeManifest:
    document = read_document(path)
    if document.sha256 != node.sha256:
        raise StackError(f"{path} has changed since it was cached; run `peppy repo refresh`")
    return draft_node(document)[0]


def _derive(node: ShippedNode) -> Built:
    server = Server.from_spec(node.spec, "the shipped documents")
    manifest = server.manifest
    spec = built_in_folder(manifest.name) / "serve_spec.json5"
    write_atomically(spec.with_name("peppy.json5"), manifest.document.content)
    # The documents may be from a private repository.
    write_atomically(spec, json.dumps(server.to_spec(), indent=2).encode(), 0o600)
    variables = {"PEPPY_MCP_SERVE_SPEC": str(spec)}
    return Built(manifest.name, manifest.tag, (*PEPPY, "mcp", "serve"), variables=variables)
