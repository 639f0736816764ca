"""Resolves the `source` of each deployment in a launcher to a node."""

from collections.abc import Iterator
from dataclasses import dataclass

from peppy_schema import (
    DeploymentEntry,
    Document,
    Exposure,
    Finding,
    InvalidDocument,
    NodeManifest,
    Pointer,
    Review,
)

from ._check import Checked, check_document, together, unparsed
from ._check_node import CheckedNode, check_node
from ._members import listing
from ._places import Unresolved
from ._plan import PlannedNode
from ._resolver import Resolver
from ._server import Server, derive_node, server_name

BESIDE_PEPPY = "launch it with Peppy's own daemon, and serve it with `peppy mcp run --link`"

_MAX_FILE_NAME = 255


@dataclass(frozen=True, slots=True)
class Deployed:
    """A node as far as it is known. What is not known is not held against the launcher."""

    node: PlannedNode
    documents: tuple[Document, ...]
    """All that it rests on."""
    built_in: bool = False
    knows_slots: bool = True
    knows_implements: bool = True
    knows_parameters: bool = True

    @property
    def manifest(self) -> NodeManifest:
        return self.node.manifest


class Deployments:
    """Adds to the launcher's review, and keeps the verdicts on other documents in `results`."""

    def __init__(self, review: Review, resolver: Resolver, to_launch: bool) -> None:
        self._review, self._resolver, self._to_launch = review, resolver, to_launch
        self._nodes: dict[str, Deployed | None] = {}
        self._servers: dict[str, DeploymentEntry] = {}
        self._documents: dict[tuple[str, str], Document] = {}
        self.results: list[Checked] = []

    def resolve(self, deployment: DeploymentEntry) -> Deployed | None:
        at = (*deployment.at, "source")
        if self._review.is_over:
            return None
        if deployment.exposures:
            return self._server(deployment, at)
        if deployment.node and deployment.node not in self._nodes:
            self._nodes[deployment.node] = self._node(deployment.node, at)
        return self._nodes.get(deployment.node)

    def _find(self, kind: str, identity: str, at: Pointer) -> Document | None:
        try:
            if (kind, identity) not in self._documents and not self._review.is_over:
                self._documents[kind, identity] = self._resolver.find(kind, identity)
        except Unresolved as error:
            if kind == "node":
                self._review.add([Finding("node-unresolved", at, str(error), error.hint)])
            else:
                self._review.add([Finding("exposure-unresolved", at, str(error), error.hint)])
        except InvalidDocument as error:
            self.results.append(unparsed(error, kind))
        return self._documents.get((kind, identity))

    def _node(self, identity: str, at: Pointer) -> Deployed | None:
        if not (document := self._find("node", identity, at)):
            return None
        node = check_node(document, self._resolver)
        self.results.append(node.checked)
        self._review.add(self._cannot_run(node, at))
        self._review.add(self._claim_node(identity, at))
        self._review.add(too_long("node", identity, at))
        provides = (("manifest", key) for key in ("name", "tag", "implements"))
        return Deployed(
            PlannedNode(node.manifest, self._resolver.checkout(document)),
            (document, *node.contracts),
            knows_slots=node.review.is_whole(("manifest", "depends_on")),
            knows_implements=all(map(node.review.is_whole, provides)),
            knows_parameters=node.review.is_whole(("execution", "parameters")),
        )

    def _cannot_run(self, node: CheckedNode, at: Pointer) -> Iterator[Finding]:
        manifest, subject = node.manifest, f"node `{node.manifest.identity}`"
        if pairings := [name for name, slot in manifest.slots.items() if slot.kind == "pairing"]:
            message = f"{subject} uses pairings ({listing(pairings)}), which are not run here"
            yield Finding("cannot-run", at, message, BESIDE_PEPPY)
        match manifest.document.value:
            case {"manifest": {"depends_on": {"daemon": _}}}:
                message = f"{subject} has `depends_on.daemon`, which is not run here"
                yield Finding("cannot-run", at, message, BESIDE_PEPPY)
        if manifest.container:
            message = f"{subject} is a container node, which cannot be launched here"
            finding = Finding("cannot-run", at, message, BESIDE_PEPPY)
            yield finding if self._to_launch else finding._replace(severity="warning")

    def _claim_node(self, identity: str, at: Pointer) -> Iterator[Finding]:
        if identity.startswith("mcp_") and identity.endswith(":builtin"):
            message = f"`{identity}` is the identity of a built-in server, and not free for a node"
            yield Finding("deployment-repeated", at, message, "give the node another tag")

    def _server(self, deployment: DeploymentEntry, at: Pointer) -> Deployed | None:
        if whole := self._review.is_whole(at):
            self._review.add(self._claim_server(deployment, (*at, "exposures")))
        found = [self._find("mcp_exposure", *listed) for listed in deployment.exposures.items()]
        documents = tuple(filter(None, found))
        whole = whole and len(documents) == len(found)
        drafts = [check_document(document, self._resolver) for document in documents]
        results = together(drafts)
        self.results += results
        exposures = [exposure for _, exposure in drafts]
        if whole and all(each.catalog for each in results):
            server = Server.derive(exposures, results)
            node = PlannedNode(server.manifest, server=server)
            return Deployed(node, (*documents, *server.contracts), built_in=True)
        # Links and arguments can still be held to the targets that are known.
        manifest = derive_node(server_name(deployment.exposures), exposures, {})
        knows = whole and all(map(_has_its_targets, exposures))
        return Deployed(PlannedNode(manifest), documents, built_in=True, knows_slots=knows)

    def _claim_server(self, deployment: DeploymentEntry, at: Pointer) -> Iterator[Finding]:
        name = server_name(deployment.exposures)
        if (first := self._servers.setdefault(name, deployment)) is deployment:
            return
        listed = listing(sorted(deployment.exposures))
        if first.exposures.keys() == deployment.exposures.keys():
            message = f"two deployments list the same set of exposures ({listed})"
            hint = (
                "to serve one set on several hosts, declare one deployment "
                "with one instance per host"
            )
        else:
            message = f"two deployments list {listing(sorted(first.exposures))} and {listed}"
            hint = "rename an exposure, or serve them all in one deployment"
        message += f", so both would be the node `{name}:builtin`"
        yield Finding("deployment-repeated", at, message, hint)


def too_long(noun: str, name: str, at: Pointer) -> Iterator[Finding]:
    """The daemon names a folder after each node and instance. A legal name is ASCII."""
    if len(name) > _MAX_FILE_NAME:
        message = (
            f"{noun} `{name[:40]}...` has {len(name)} characters, but it names a folder, "
            f"whose name can have at most {_MAX_FILE_NAME}"
        )
        yield Finding("name-too-long", at, message, "shorten it")


def _has_its_targets(exposure: Exposure) -> bool:
    written = exposure.document.value.get("targets")
    return isinstance(written, dict) and 0 < len(written) == len(exposure.targets)
