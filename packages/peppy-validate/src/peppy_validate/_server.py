"""The built-in server's node, derived from the exposures that it serves."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peppy_mapping import Catalog
from peppy_schema import (
    Document,
    Exposure,
    InvalidDocument,
    NodeManifest,
    draft_node,
    parse_document,
)

from ._check import Checked, check_document, together
from ._discovery import Item
from ._formats import all_violations
from ._places import Folder
from ._resolver import Resolver

DEFAULT_PORT = 8900


@dataclass(frozen=True, slots=True)
class Server:
    """Exposures that validate together, and the node that serves them."""

    manifest: NodeManifest
    exposures: tuple[Document, ...]
    catalogs: tuple[Catalog, ...]

    @property
    def contracts(self) -> tuple[Document, ...]:
        used = {c.identity: c.document for each in self.catalogs for c in each.contracts.values()}
        return tuple(used[identity] for identity in sorted(used))

    def urls(self, port: int) -> list[str]:
        return [f"http://127.0.0.1:{port}{each.path}" for each in self.catalogs]

    def to_spec(self) -> dict[str, Any]:
        """All that is needed to derive it again, with no repository."""
        return {
            "exposures": [_pinned(document) for document in self.exposures],
            "contracts": [_pinned(document) for document in self.contracts],
        }

    @classmethod
    def from_spec(cls, spec: Any, path: str) -> "Server":
        """Verify each hash, validate and derive. Raises `ValueError` or `InvalidDocument`."""
        match spec:
            case {"exposures": [_, *_] as exposures, "contracts": list(contracts)}:
                pass
            case _:
                raise ValueError("it needs `exposures` and `contracts`")
        items = [_verified(pinned, "contract") for pinned in contracts]
        resolver = Resolver([Folder(Path(path), items)], caches=False)
        documents = (_verified(pinned, "mcp_exposure").document for pinned in exposures)
        drafts = [check_document(document, resolver) for document in documents if document]
        results = together(drafts)
        if not all(checked.ok for checked in results):
            raise InvalidDocument(all_violations(results))
        return cls.derive([exposure for _, exposure in drafts], results)

    @classmethod
    def derive(cls, exposures: Sequence[Exposure], results: Sequence[Checked]) -> "Server":
        catalogs = tuple(checked.catalog for checked in results if checked.catalog)
        pins = {c.identity: c.document.sha256 for each in catalogs for c in each.contracts.values()}
        manifest = derive_node(server_name(each.identity for each in exposures), exposures, pins)
        return cls(manifest, tuple(each.document for each in exposures), catalogs)


def server_name(identities: Iterable[str]) -> str:
    return "_".join(["mcp", *map("_".join, sorted(each.split(":") for each in identities))])


def derive_node(name: str, exposures: Sequence[Exposure], pins: Mapping[str, str]) -> NodeManifest:
    """One slot for each target, and each selected member once. `pins` is by contract."""
    targets = [target for exposure in exposures for target in exposure.targets]
    contracts: dict[str, str] = {}
    for target in targets:
        if contracts.setdefault(target.name, target.contract) != target.contract:
            contracts[target.name] = ""  # They clash, so no link can be held to either.
    slots = []
    for link_id, contract in sorted(contracts.items()):
        identity = dict(zip(("name", "tag"), contract.split(":"), strict=False))
        pin = {"sha256": pins[contract]} if contract in pins else {}
        slots.append({**identity, "link_id": link_id, **pin})
    interfaces = {}
    for section in ("topics", "services", "actions"):
        selected = {(t.name, entry.member) for t in targets for entry in getattr(t, section)}
        if consumes := [{"link_id": slot, "name": member} for slot, member in sorted(selected)]:
            interfaces[section] = {"consumes": consumes}
    written = {
        "peppy_schema": "node/v1",
        "manifest": {"name": name, "tag": "builtin", "depends_on": {"contracts": slots}},
        "interfaces": interfaces,
        "execution": {
            "language": "python",
            "parameters": {"port": {"$type": "u16", "$default": DEFAULT_PORT}},
            "run_cmd": ["peppy", "mcp", "serve"],
        },
    }
    # Not parsed from its text: the limit on a document's size is not one on a deployment.
    content = f"{json.dumps(written, indent=2)}\n".encode()
    return draft_node(Document("built in", content, written, []))[0]


def _pinned(document: Document) -> dict[str, Any]:
    manifest = document.value["manifest"]
    pin = {"name": manifest["name"], "tag": manifest["tag"], "sha256": document.sha256}
    return {"pin": pin, "content": document.content.decode()}


def _verified(pinned: Any, kind: str) -> Item:
    match pinned:
        case {"pin": {"name": name, "tag": tag, "sha256": pin}, "content": str(content)}:
            identity = f"{name}:{tag}"
        case _:
            raise ValueError(f"each {kind} needs `pin` and `content`")
    document = parse_document(content.encode(), identity)
    if document.sha256 != pin:
        raise ValueError(f"{kind} `{identity}` is pinned to {pin}, but hashes to {document.sha256}")
    if document.identity != (f"{kind}/v1", identity):
        raise ValueError(f"the content of {kind} `{identity}` is another document")
    return Item(identity, kind, identity, document)
