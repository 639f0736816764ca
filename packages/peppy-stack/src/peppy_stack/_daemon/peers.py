"""Orders between daemons: sending them to another's host, and taking them for ours."""

import asyncio
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from peppy_wire import Credentials, WireError, send_control

from .._errors import StackError
from .federation import Federation
from .host import Host
from .messages import Envelope, Order, Prepare, Replies, Say, Start
from .record import Owner, Share
from .tasks import first_of


class PeerLost(StackError):
    """An order may not have arrived."""


def credentials_of(federation: Federation) -> Credentials:
    return Credentials(federation.authority, federation.certificate, federation.key)


class Peers:
    def __init__(self, federation: Federation | None, installation: str) -> None:
        self._federation, self._installation = federation, installation
        self.names = federation.peers.keys() if federation else ()

    async def send(self, name: str, order: Order, sender: Owner, say: Say) -> Share:
        federation = self._federation
        assert federation
        if isinstance(order, Prepare):
            order = Prepare(
                [
                    replace(node, checkout=node.checkout and node.checkout.for_another_machine())
                    for node in order.nodes
                ]
            )
        encode = msgspec.json.encode
        envelope = Envelope(sender, name, self._installation, msgspec.Raw(encode(order)))
        replies = Replies(say)
        address = federation.peers[name].control
        try:
            await send_control(address, credentials_of(federation), encode(envelope), replies.feed)
        except WireError as error:
            raise PeerLost(str(error)) from None
        return replies.result(PeerLost(f"the daemon at {address} went away")) or Share()

    async def take(self, request: bytes, gone: asyncio.Event, host: Host, say: Say) -> Share:
        assert self._federation
        name, envelope = self._federation.name, msgspec.json.decode(request, type=Envelope)
        if envelope.to != name:
            raise StackError(f"the daemon at that address is `{name}`")
        differs = StackError(
            "its daemon runs another version of peppy; install the same on both machines, "
            "and restart the daemons"
        )
        same = envelope.installation == self._installation
        try:
            order: Order = msgspec.json.decode(envelope.order, type=Order)
        except msgspec.DecodeError:
            raise differs from None
        if isinstance(order, Prepare | Start) and not same:
            raise differs
        if isinstance(order, Prepare) and any(node.path for node in order.nodes):
            raise StackError("a node for another machine must come from git")
        work = host.handle(order, envelope.sender, say)
        # A build is of no use without its launch. A start or a stop is never left half done.
        return await (first_of(work, _fail_when(gone)) if isinstance(order, Prepare) else work)


async def _fail_when(gone: asyncio.Event) -> NoReturn:
    await gone.wait()
    raise StackError("the launch is gone")
