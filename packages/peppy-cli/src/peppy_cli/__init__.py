"""The `peppy` command. It holds options and printing; the other packages hold the logic."""

from ._main import main

__all__ = ["main"]
