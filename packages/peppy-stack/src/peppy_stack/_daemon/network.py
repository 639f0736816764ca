"""What the daemon opens on Zenoh: the router, its own presence, and a port for other daemons."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from peppy_validate import RepositoryError, write_atomically
from peppy_wire import ControlHandler, ControlService, Core, Daemon, Network, Router, WireError

from .._errors import StackError
from .federation import Federation
from .folder import state_file
from .peers import credentials_of

_DEFAULT_PORT = 7448


@contextmanager
def joined(name: str, federation: Federation | None, obey: ControlHandler) -> Iterator[Core]:
    """Raises `StackError`."""
    with ExitStack() as stack:
        try:
            router = stack.enter_context(_router(federation))
            core = stack.enter_context(closing(Core(name, Network((router.endpoint,)))))
            if federation and federation.listen:
                address = federation.listen.bound.control
                stack.enter_context(ControlService(address, credentials_of(federation), obey))
            write_atomically(state_file(), Daemon(name, core.network).render())
        except (WireError, RepositoryError) as error:
            raise StackError(str(error)) from None
        yield core


def _router(federation: Federation | None) -> Router:
    endpoint = f"tcp/127.0.0.1:{_messaging_port()}"
    try:
        if federation is None:
            return Router(endpoint)
        return Router(
            endpoint,
            credentials=credentials_of(federation),
            also_listen=[federation.listen.bound.messages] if federation.listen else [],
            connect=[peer.messages for peer in federation.peers.values()],
        )
    except WireError as error:
        raise StackError(
            f"{error}\nIf another daemon has the port, choose one with PEPPY_MESSAGING_PORT. "
            "To serve a stack that Peppy's own daemon runs, use `peppy mcp run --link`."
        ) from None


def _messaging_port() -> int:
    written = os.environ.get("PEPPY_MESSAGING_PORT", "").strip() or str(_DEFAULT_PORT)
    if not (written.isascii() and written.isdigit() and 0 < int(written[:9]) < 65536):
        raise StackError(f"PEPPY_MESSAGING_PORT must be a port from 1 to 65535, not `{written}`")
    return int(written)
