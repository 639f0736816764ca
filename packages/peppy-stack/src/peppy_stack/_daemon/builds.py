"""Makes a shipped node ready to run: derives a server, or fetches, copies and builds a folder."""

import asyncio
import hashlib
import json
import re
import secrets
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from peppy_schema import InvalidDocument, NodeManifest, draft_node, read_document
from peppy_validate import Checkout, RepositoryError, Server, write_atomically

from .._errors import StackError
from . import copies, logs, processes
from .folder import built_in_folder, folder
from .installation import PEPPY
from .messages import Say, ShippedNode
from .tasks import in_thread, to_the_end


@dataclass(frozen=True, slots=True)
class Built:
    name: str
    tag: str
    command: Sequence[str]
    folder: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)


async def build_all(
    nodes: Sequence[ShippedNode], running: Collection[Built], say: Say
) -> dict[str, Built]:
    """One at a time, since a compiler uses every core. Raises `StackError`."""
    builder, built = _Builder(running, say), {}
    try:
        for node in nodes:
            try:
                built[node.identity] = await builder.build(node)
            except (StackError, RepositoryError, InvalidDocument, OSError, ValueError) as error:
                raise StackError(f"node `{node.identity}` cannot be prepared: {error}") from None
    finally:
        await to_the_end(_clean_up())
    return built


def remove_older(built: Collection[Built]) -> None:
    """Delete the other builds of these nodes, once nothing runs from them."""
    for copy in filter(None, (each.folder for each in built)):
        _remove_beside(copy, ())


def _remove_beside(copy: Path, kept: Collection[Path | None]) -> None:
    for other in copy.parent.parent.glob(f"*/{copy.name}"):
        if other != copy and other not in kept:
            copies.remove(other.parent)


async def _clean_up() -> None:
    await processes.end([processes.BUILDS], (), grace=2)
    await asyncio.to_thread(copies.remove, folder() / "checkouts")


class _Builder:
    def __init__(self, running: Collection[Built], say: Say) -> None:
        self._running, self._say = [each.folder for each in running], say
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
            checkout, path = None, Path(node.path)
            if node.checkout:
                checkout = await self._fetch(node.checkout)
                path = node.checkout.file_in(checkout)
            manifest = _manifest(path, node)
            # A build would take a copied environment for its own, and so change the original.
            skipped = (".git", ".venv") if manifest.build_cmd else (".git",)
            await asyncio.to_thread(_remove_beside, copy, self._running)  # Of failed launches.
            await asyncio.to_thread(copies.remove, root)
            await in_thread(partial(copies.copy_source, path.parent, copy, skipped, checkout))
            if manifest.build_cmd:
                await self._run_build(manifest, copy, home / "build.log")
            write_atomically(finished, manifest.document.content)
        return Built(manifest.name, manifest.tag, manifest.run_cmd, copy)

    async def _fetch(self, checkout: Checkout) -> Path:
        """The root of the repository."""
        if (key := (checkout.url, checkout.commit)) not in self._checkouts:
            self._say(f"Fetching {checkout}")
            (folder() / "checkouts").mkdir(exist_ok=True)
            root = Path(tempfile.mkdtemp(dir=folder() / "checkouts")).resolve()
            await asyncio.to_thread(checkout.fetch, root)
            self._checkouts[key] = root
        return self._checkouts[key]

    async def _run_build(self, manifest: NodeManifest, copy: Path, log: Path) -> None:
        self._say(f"Building {manifest.identity}; its log is {log}")
        env = processes.environment(processes.BUILDS, copy, {})
        process = await processes.spawn(_expanded(manifest.build_cmd, env), env, log)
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
