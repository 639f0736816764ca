"""Checks MCP exposures, resolves launchers, and keeps the repositories that hold both."""

from ._cache import Cached, CachedItem, Listing, list_repositories
from ._check import Checked, check_deployment, check_exposure
from ._check_paths import check_paths
from ._check_repository import check_repository, write_index
from ._formats import all_violations, github_report, json_report, sarif_report
from ._git import Checkout
from ._home import RepositoryError, write_atomically
from ._places import Unresolved
from ._plan import Plan, PlannedInstance, PlannedNode
from ._refresh import refresh
from ._report import text_report
from ._repositories import (
    Repository,
    add_repository,
    exclude_source,
    include_source,
    init_repositories,
    remove_repository,
)
from ._resolve_launcher import Resolved, resolve_launcher
from ._resolver import Caches, Folders, Resolver
from ._rules import RULES
from ._server import Server
from ._source import Source

__all__ = [
    "RULES",
    "Cached",
    "CachedItem",
    "Caches",
    "Checked",
    "Checkout",
    "Folders",
    "Listing",
    "Plan",
    "PlannedInstance",
    "PlannedNode",
    "Repository",
    "RepositoryError",
    "Resolved",
    "Resolver",
    "Server",
    "Source",
    "Unresolved",
    "add_repository",
    "all_violations",
    "check_deployment",
    "check_exposure",
    "check_paths",
    "check_repository",
    "exclude_source",
    "github_report",
    "include_source",
    "init_repositories",
    "json_report",
    "list_repositories",
    "refresh",
    "remove_repository",
    "resolve_launcher",
    "sarif_report",
    "text_report",
    "write_atomically",
    "write_index",
]
