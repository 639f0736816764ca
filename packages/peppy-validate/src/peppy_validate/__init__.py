"""Checks MCP exposures, resolves launchers, and keeps the repositories that hold both."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from ._diff import diff_exposures
    from ._diff_hub import diff_hub
    from ._diff_report import diff_report, effect_of
    from ._new import NewExposure, new_exposure

# Loaded on first use, so that a check does not pay for them.
_LATE = {
    "NewExposure": "._new",
    "diff_exposures": "._diff",
    "diff_hub": "._diff_hub",
    "diff_report": "._diff_report",
    "effect_of": "._diff_report",
    "new_exposure": "._new",
}

__all__ = [
    "RULES",
    "Cached",
    "CachedItem",
    "Caches",
    "Checked",
    "Checkout",
    "Folders",
    "Listing",
    "NewExposure",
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
    "diff_exposures",
    "diff_hub",
    "diff_report",
    "effect_of",
    "exclude_source",
    "github_report",
    "include_source",
    "init_repositories",
    "json_report",
    "list_repositories",
    "new_exposure",
    "refresh",
    "remove_repository",
    "resolve_launcher",
    "sarif_report",
    "text_report",
    "write_atomically",
    "write_index",
]


def __getattr__(name: str) -> Any:
    if name in _LATE:
        return getattr(import_module(_LATE[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
