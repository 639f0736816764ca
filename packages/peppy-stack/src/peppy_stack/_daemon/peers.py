"""Orders between daemons: sending them to another's host, and taking them for ours."""

import msgspec
from msgspec.structs import replace

from peppy_wire import Credentials, WireError, send_control

from .._errors import StackError
from .federation import Federation
from .host import Host
from .messages import Envelope, Order, Prepare, Replies, Say, Start
from .record import Share


class PeerLost(StackError):
    """An order may not have arrived."""


def credentials_of(federation: Federation) -> Credentials:
    return Credentials(federation.authority, federation.certificate, federation.key)


class Peers:
    def __init__(self, federation: Federation | None, installation: str) -> None:
        self._federation, self._installation = federation, installation
        self.names = federation.peers.keys() if federation else ()

    async def send(self, name: str, order: Order, say: Say) -> Share:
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
        envelope = Envelope(federation.name, name, self._installation, msgspec.Raw(encode(order)))
        replies = Replies(say)
        address = federation.peers[name].control
        try:
            await send_control(address, credentials_of(federation), encode(envelope), replies.feed)
        except WireError as error:
            raise PeerLost(str(error)) from None
        return replies.result(PeerLost(f"the daemon at {address} went away")) or Share()

    async def take(self, request: bytes, host: Host, say: Say) -> Share:
        assert self._federation
        name, envelope = self._federation.name, msgspec.json.decode(request, type=Envelope)
        if envelope.to != name:
            raise StackError(f"the daemon at that address is `{name}`")
        if envelope.coordinator == name:
            raise StackError(f"both daemons are named `{name}`")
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
        return await host.handle(order, envelope.coordinator, say)
