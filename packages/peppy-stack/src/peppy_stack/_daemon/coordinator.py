"""Launches and stops a whole stack, wave by wave, over every machine that has a share in it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from peppy_schema import did_you_mean
from peppy_validate import PlannedInstance

from .._errors import StackError
from . import logs
from .host import Host
from .messages import Launch, Order, Prepare, Report, Say, Start, Stop
from .peers import PeerLost, Peers
from .record import InstanceRecord, Owner, Record, Share
from .tasks import all_of, to_the_end

_LINK_SECS = 10


class Coordinator:
    def __init__(self, record: Record, host: Host, peers: Peers) -> None:
        self._record, self._host, self._peers = record, host, peers
        self._name = record.core_node
        self._me = Owner(record.id, record.core_node)

    async def launch(self, launch: Launch, say: Say) -> None:
        """Replace the running stack, which stays as it is until every node is built."""
        record, instances = self._record, [each for wave in launch.waves for each in wave]
        machines = self._by_machine(instances)
        await self._prepare(launch, machines, say)
        problems = await self.stop(say)
        for name, problem in problems.items():
            if name in machines:  # Else an instance would run there twice.
                raise StackError(problem)
            say(f"Warning: {problem}")
        record.here = record.here if record.here.open else Share()
        record.elsewhere = {name: record.elsewhere[name] for name in self._open_peers()}
        core_nodes = {each.instance_id: each.core_node or self._name for each in instances}
        try:
            for index, wave in enumerate(launch.waves):
                await all_of(
                    self._start(name, Start(launch.launcher, index, share, core_nodes), say)
                    for name, share in self._by_machine(wave).items()
                )
                await self._require_live(each for w in launch.waves[: index + 1] for each in w)
        except BaseException:
            say("Stopping what the launch started")
            with suppress(asyncio.CancelledError):  # It would hide why the launch failed.
                for problem in (await self.stop(say)).values():
                    say(f"Warning: {problem}")
            raise

    async def stop(self, say: Say, anyones: bool = False) -> dict[str, str]:
        """Stop the last wave first, everywhere. Gives, by core node, what may still run.

        `anyones` includes what another daemon placed here. A cancel waits for the end.
        """
        return await to_the_end(self._stop(say, None if anyones else self._me))

    async def poll(self) -> None:
        """Learn how the instances on other machines are, and stop those that are overdue."""

        async def ask(name: str) -> None:
            order = Stop() if self._record.elsewhere[name].stopping else Report()
            with suppress(StackError):
                await self._send(name, order, lambda _: None)

        await all_of(ask(name) for name in self._open_peers() if name in self._peers.names)

    async def _stop(self, say: Say, sender: Owner | None) -> dict[str, str]:
        record = self._record
        problems: dict[str, str] = {}
        for name in self._open_peers():
            record.elsewhere[name].stopping = True
            if name not in self._peers.names:
                say(f"Warning: `{name}` is no longer a peer; run `peppy stack stop` on it")
                del record.elsewhere[name]

        async def stop(name: str, wave: int) -> None:
            try:
                if name == self._name:
                    await self._host.handle(Stop(wave), sender, say)
                else:
                    await self._send(name, Stop(wave), say)
            except StackError as error:
                running = ", ".join(e.instance_id for e in record.shares[name].instances if e.live)
                problems[name] = f"{error}; {running or 'the stack'} may still be running"

        waves = {e.wave for share in record.shares.values() for e in share.instances if e.live}
        for wave in sorted({0, *waves}, reverse=True):
            names = {self._name, *self._open_peers()} - problems.keys()
            await all_of(stop(name, wave) for name in names)
        record.save()
        return problems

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
            used, here = {each.node for each in shares.get(name, ())}, name == self._name
            # Every server is derived here too, for `node info`.
            nodes = [node for node in launch.nodes if node.identity in used or (here and node.spec)]
            await self._send(name, Prepare(nodes), say)
            if not here:
                await self._require_link(name)

        await all_of(map(prepare, {self._name, *shares}))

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
            share = self._record.elsewhere.setdefault(name, Share(order.launcher, self._me, True))
            share.instances += [InstanceRecord.planned(i, order.wave) for i in order.instances]
            self._record.save()
        await self._send(name, order, say)

    async def _require_live(self, started: Iterable[PlannedInstance]) -> None:
        machines = self._by_machine(started)
        await all_of(self._send(name, Report(), lambda _: None) for name in machines)
        for name, planned in machines.items():
            entries = {each.instance_id: each for each in self._record.shares[name].instances}
            for each in planned:
                entry, subject = entries.get(each.instance_id), f"instance `{each.instance_id}`"
                if entry is None or entry.state == "stopped":
                    raise StackError(f"{subject} was stopped on `{name}` during the launch")
                if entry.state == "exited":
                    log = f"See `peppy node info {each.node}` on `{name}`."
                    if name == self._name and entry.log:
                        log = logs.quoted(Path(entry.log))
                    raise StackError(f"{subject} {entry.detail} during the launch\n{log}")

    async def _send(self, name: str, order: Order, say: Say) -> None:
        if name == self._name:
            await self._host.handle(order, self._me, say)
            return
        try:
            share = await self._peers.send(name, order, self._me, lambda s: say(f"[{name}] {s}"))
        except StackError as error:
            if isinstance(error, PeerLost) and name in self._record.elsewhere:
                self._record.elsewhere[name].unreachable = True
                self._record.save()
            raise StackError(f"core node `{name}`: {error}") from None
        known = self._record.elsewhere.get(name)
        share.stopping = share.open and bool(known and known.stopping)
        if share != known and (share.open or known):
            self._record.elsewhere[name] = share
            self._record.save()
