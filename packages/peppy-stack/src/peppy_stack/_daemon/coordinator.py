"""Launches and stops a whole stack, wave by wave, over every machine that has a share in it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from peppy_schema import did_you_mean
from peppy_validate import PlannedInstance

from .._errors import StackError
from .host import Host
from .messages import Cancel, Launch, Order, Prepare, Report, Say, Start, Stop
from .peers import PeerLost, Peers
from .record import InstanceRecord, Record, Share
from .tasks import all_of

_LINK_SECS = 10


class Coordinator:
    def __init__(self, record: Record, host: Host, peers: Peers) -> None:
        self._record, self._host, self._peers = record, host, peers
        self._name = record.core_node

    async def launch(self, launch: Launch, say: Say) -> None:
        """Replace the running stack, which stays as it is until every node is built."""
        instances = [instance for wave in launch.waves for instance in wave]
        await self._prepare(launch, self._by_machine(instances), say)
        try:
            await self.clear(say)
            if not self._record.here.open:
                self._record.here = Share()
            self._record.elsewhere = {n: s for n, s in self._record.elsewhere.items() if s.open}
            core_nodes = {each.instance_id: each.core_node or self._name for each in instances}
            for index, wave in enumerate(launch.waves):
                await all_of(
                    self._start(name, Start(launch.launcher, index, share, core_nodes), say)
                    for name, share in self._by_machine(wave).items()
                )
            await self.poll()
            self._require_all_live(set(core_nodes.values()))
        except BaseException:
            await self.clear(say)
            raise

    async def clear(self, say: Say, anyones: bool = False) -> None:
        """Stop, to make way for a launch, which a machine that is gone must not prevent."""
        for problem in await self.stop(say, anyones):
            say(f"Warning: {problem}")

    async def stop(self, say: Say, anyones: bool) -> list[str]:
        """Stop the last wave first, everywhere. Gives what could not be stopped.

        `anyones` includes what another daemon placed here.
        """
        problems: dict[str, str] = {}

        async def stop_there(name: str, wave: int) -> None:
            share = self._record.elsewhere[name]
            if name not in self._peers.names:
                say(f"Warning: `{name}` is no longer a peer; run `peppy stack stop` on it")
                share.open = False
                return
            try:
                await self._send(name, Stop(wave), say)
            except StackError as error:
                running = ", ".join(each.instance_id for each in share.instances if each.live)
                problems[name] = f"{error}; there, {running or 'the stack'} may still be running"

        shares = self._record.shares
        waves = {each.wave for share in shares.values() for each in share.instances if each.live}
        for wave in sorted({0, *waves}, reverse=True):
            there = [stop_there(name, wave) for name in self._open_peers() if name not in problems]
            here = self._host.handle(Stop(wave), None if anyones else self._name, say)
            await all_of([here, *there])
        self._record.save()
        return list(problems.values())

    async def poll(self) -> None:
        """Learn how the instances on other machines are."""
        names = [name for name in self._open_peers() if name in self._peers.names]
        await all_of(self._try(name, Report()) for name in names)

    def _open_peers(self) -> list[str]:
        return [name for name, share in self._record.elsewhere.items() if share.open]

    def _by_machine(self, instances: Iterable[PlannedInstance]) -> dict[str, list[PlannedInstance]]:
        shares = defaultdict(list)
        for instance in instances:
            shares[instance.core_node or self._name].append(instance)
        return shares

    async def _prepare(
        self, launch: Launch, shares: dict[str, list[PlannedInstance]], say: Say
    ) -> None:
        for name in shares.keys() - {self._name, *self._peers.names}:
            hint = did_you_mean(name, [self._name, *self._peers.names])
            raise StackError(
                f"core node `{name}` is neither this machine, `{self._name}`, nor a peer; "
                + (hint or "add it with `peppy service federate`")
            )

        async def prepare(name: str) -> None:
            used = {instance.node for instance in shares.get(name, ())}
            await self._send(name, Prepare([n for n in launch.nodes if n.identity in used]), say)
            if name != self._name:
                await self._require_link(name)

        try:
            await all_of(map(prepare, {self._name, *shares}))
        except BaseException:
            await all_of(self._try(name, Cancel()) for name in shares)
            raise

    async def _require_link(self, name: str) -> None:
        assert self._host.core
        try:
            await asyncio.wait_for(self._host.core.wait_for(name), _LINK_SECS)
        except TimeoutError:
            raise StackError(
                f"core node `{name}` takes orders, but its Zenoh router cannot be reached; "
                "both of its ports must be open"
            ) from None

    async def _start(self, name: str, order: Start, say: Say) -> None:
        if name != self._name:  # Written first, so that a crash cannot make us forget them.
            share = self._record.elsewhere.setdefault(name, Share(order.launcher, self._name, True))
            share.instances += [InstanceRecord.planned(i, order.wave) for i in order.instances]
            self._record.save()
        await self._send(name, order, say)

    def _require_all_live(self, names: set[str]) -> None:
        for name in names:
            for each in self._record.shares[name].instances:
                if not each.live:
                    raise StackError(
                        f"instance `{each.instance_id}` on `{name}` {each.detail or 'was stopped'} "
                        f"while others were starting; see `peppy node info {each.node}`"
                    )

    async def _try(self, name: str, order: Order) -> None:
        with suppress(StackError):
            await self._send(name, order, lambda _: None)

    async def _send(self, name: str, order: Order, say: Say) -> None:
        if name == self._name:
            await self._host.handle(order, name, say)
            return
        elsewhere = self._record.elsewhere
        try:
            share = await self._peers.send(name, order, lambda text: say(f"[{name}] {text}"))
        except StackError as error:
            if isinstance(error, PeerLost) and name in elsewhere:
                elsewhere[name].unreachable = True
                self._record.save()
            raise StackError(f"core node `{name}`: {error}") from None
        if share != elsewhere.get(name) and (share.open or name in elsewhere):
            elsewhere[name] = share
            self._record.save()
