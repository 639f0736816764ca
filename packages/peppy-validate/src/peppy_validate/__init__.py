"""Checks MCP exposures against the contracts that they reference."""

from ._check import Checked, check_deployment, check_exposure
from ._folders import Folders, Unresolved
from ._report import text_report

__all__ = ["Checked", "Folders", "Unresolved", "check_deployment", "check_exposure", "text_report"]
