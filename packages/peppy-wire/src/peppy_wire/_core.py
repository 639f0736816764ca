"""A daemon's half of the node lifecycle: presence, heartbeat, readiness, health and shutdown."""

import asyncio
import secrets
from contextlib import suppress

import zenoh

from . import _envelopes as envelopes
from ._caller import Caller, Channel, close_channels
from ._errors import WireError
from ._keys import PRESENCE, Address, Member
from ._loop import on_loop
from ._session import Network

_HEARTBEAT_SECS = 5
_POLL_TIMEOUT = 0.5
_POLL_PAUSE = 0.05


class Core:
    """A core node on the network, for asyncio code. It sends heartbeats until it is closed."""

    def __init__(self, name: str, network: Network) -> None:
        self.name, self.network = name, network
        self._address = Address(name, f"daemon_{secrets.token_hex(6)}")
        self._channel = Channel(network, "lifecycle")
        self._liveliness = self._channel.session.liveliness()
        self._token = self._liveliness.declare_token(
            f"{PRESENCE}/{name}/{self._address.instance_id}"
        )
        self._beating = asyncio.create_task(self._beat())

    def lifecycle(self, node: tuple[str, str], instance_id: str) -> "Lifecycle":
        """The services of an instance under this core node. `node` is its name and tag."""
        return Lifecycle(self._channel, node, Address(self.name, instance_id), self._address)

    async def wait_for(self, core_node: str) -> None:
        """Return once messages pass between this daemon and that one."""
        loop, seen = asyncio.get_running_loop(), asyncio.Event()
        handler = on_loop(loop, lambda _: seen.set())
        with self._liveliness.declare_subscriber(
            f"{PRESENCE}/{core_node}/*", handler, history=True
        ):
            await seen.wait()

    def close(self) -> None:
        self._beating.cancel()
        close_channels(self._channel)

    async def _beat(self) -> None:
        key = Member.heartbeat(self.name).publication(self._address)
        while True:
            with suppress(zenoh.ZError):
                self._channel.session.put(
                    key,
                    envelopes.EMPTY_STRUCT,
                    attachment=envelopes.SAMPLE,
                    congestion_control=zenoh.CongestionControl.DROP,
                    express=True,
                )
            await asyncio.sleep(_HEARTBEAT_SECS)


class Lifecycle:
    """Asks one instance. Its services only echo, so asking twice does no harm."""

    def __init__(
        self, channel: Channel, node: tuple[str, str], instance: Address, daemon: Address
    ) -> None:
        self._callers = {
            service: Caller(channel, Member("service", "node", *node, service), instance, daemon)
            for service in ("node_ready", "node_health", "shutdown")
        }

    async def answers(self, service: str, timeout: float) -> bool:
        payload = envelopes.SHUTDOWN if service == "shutdown" else envelopes.EMPTY_STRUCT
        try:
            await self._callers[service].request(lambda: payload, timeout)
        except WireError:
            return False
        return True

    async def wait_for(self, service: str) -> None:
        """Return once the instance has answered it."""
        await self._callers[service].wait_for_provider()
        while not await self.answers(service, _POLL_TIMEOUT):
            await asyncio.sleep(_POLL_PAUSE)

    def close(self) -> None:
        for caller in self._callers.values():
            caller.close()
