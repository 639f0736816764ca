"""The client of an endpoint, with the token that a server here would require."""

import os

from peppy_mcp_server import client

from ._token import configured_token

__all__ = ["client", "connect"]


def connect(
    url: str, token_file: str | os.PathLike[str] | None = None, **options: float
) -> client.Client:
    """Raises `StackError` for a token that cannot be used, and `ClientError` for such a URL."""
    return client.Client(url, configured_token(token_file), **options)
