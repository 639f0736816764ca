"""Runs exposures against a running stack, mock providers or the example robot."""

from ._demo import demo
from ._links import Link, StackError
from ._serving import Deployment, Served, mocks, run, serve

__all__ = ["Deployment", "Link", "Served", "StackError", "demo", "mocks", "run", "serve"]
