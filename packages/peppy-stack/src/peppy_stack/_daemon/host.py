"""This machine's share of a stack. It takes the same orders from its own daemon as from another."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from typing import Any

from peppy_validate import PlannedInstance
from peppy_wire import Core

from .._errors import StackError
from . import builds, processes
from .instance import KILL_AFTER_SECS, Instance
from .messages import Order, Prepare, Say, Start, Stop
from .record import InstanceRecord, Owner, Record, Share
from .tasks import all_of, cancel_once

# Else a crowd of starting processes could starve one past its deadline.
_STARTING_AT_ONCE = max(8, 2 * (os.cpu_count() or 1))


class Host:
    def __init__(self, record: Record, require_current: Callable[[], None]) -> None:
        self._record, self._require_current = record, require_current
        self.core: Core | None = None
        self._instances: dict[str, Instance] = {}
        self._launching: Owner | None = None  # Whom `_built` and `_work` are for.
        self._built: dict[str, builds.Built] = {}
        self._work: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    async def handle(self, order: Order, sender: Owner | None, say: Say) -> Share:
        """`sender` is `None` for the user of this machine, who may stop any stack on it."""
        match order:
            case Prepare() | Start():
                assert sender
                self._require_current()
                self._require_free(sender)
                cancel_once(self._work)  # That of an earlier launch by the same sender.
                async with self._turn:
                    self._require_free(sender)
                    await self._run(order, sender, say)
            case Stop(from_wave):
                if sender in (None, self._launching):
                    cancel_once(self._work)
                if sender is None:  # The rest of a launch from elsewhere must not start.
                    self._launching = None
                if sender in (None, self._record.here.owner):
                    async with self._turn:
                        await self._stop(from_wave, say)
        here = self._record.here
        return here if sender in (None, here.owner) else Share()

    def _require_free(self, sender: Owner) -> None:
        stack, name = self._record.stack, self._record.core_node
        if stack and stack.owner != sender:
            user = f"the stack `{stack.launcher}` of `{stack.owner.name}`"
        elif self._work and self._launching and self._launching != sender:
            user = f"a launch from `{self._launching.name}`"
        else:
            return
        raise StackError(f"`{name}` is in use by {user}; run `peppy stack stop` on `{name}` first")

    async def _run(self, order: Prepare | Start, sender: Owner, say: Say) -> None:
        work: Coroutine[Any, Any, None]
        if isinstance(order, Prepare):
            self._launching, self._built = sender, {}
            work = self._prepare(order, say)
        elif self._launching == sender and self._built:
            work = self._start(order, sender, say)
        else:
            raise StackError("its daemon was told to stop, restarted or used during the launch")
        self._work = asyncio.create_task(work)
        try:
            await self._work
        finally:
            self._work = None

    async def _prepare(self, order: Prepare, say: Say) -> None:
        running = [instance.built for instance in self._instances.values()]
        self._built = await builds.build_all(order.nodes, running, say)

    async def _start(self, order: Start, sender: Owner, say: Say) -> None:
        core, record = self.core, self._record
        assert core
        if not record.here.open:
            record.here = Share(order.launcher, sender, open=True)
            await asyncio.to_thread(builds.remove_older, self._built.values())
        room = asyncio.Semaphore(_STARTING_AT_ONCE)

        async def start(plan: PlannedInstance) -> None:
            async with room:
                entry = InstanceRecord.planned(plan, order.wave)
                instance = Instance(entry, self._built[plan.node], core, record.save)
                self._instances[plan.instance_id] = instance
                record.here.instances.append(entry)
                await instance.start(plan, order.core_nodes, say)
                say(f"Started {plan.instance_id} ({plan.node})")

        await all_of(map(start, order.instances))

    async def _stop(self, from_wave: int, say: Say) -> None:
        here = self._record.here
        left: processes.Survivors = {}
        for wave in sorted({e.wave for e in here.instances if e.wave >= from_wave}, reverse=True):
            left |= await self._stop_wave([e for e in here.instances if e.wave == wave], say)
        if from_wave == 0:
            left |= await processes.end(None, (), KILL_AFTER_SECS)  # What a killed daemon left.
            here.open = here.open and bool(left)
        self._record.save()
        if left and from_wave == 0:
            raise StackError(f"these processes could not be ended: {', '.join(map(str, left))}")

    async def _stop_wave(self, entries: list[InstanceRecord], say: Say) -> processes.Survivors:
        ours = [self._instances[e.instance_id] for e in entries if e.instance_id in self._instances]
        if not (ours or any(each.live for each in entries)):
            return {}
        # A killed daemon's instances have no `Instance`, and no router by which to ask them.
        sessions = {e.pid for e in entries if e.pid and e.created == processes.created(e.pid)}
        sessions.update(instance.session for instance in ours if instance.session)
        deadline = time.monotonic() + KILL_AFTER_SECS
        await all_of(instance.ask_to_stop() for instance in ours)
        grace = max(deadline - time.monotonic(), 1)
        left = await processes.end([each.instance_id for each in entries], sessions, grace)
        for entry in (each for each in entries if each.pid not in left.values()):
            if instance := self._instances.pop(entry.instance_id, None):
                instance.close()
            if entry.live:
                entry.state = "stopped"
                say(f"Stopped {entry.instance_id}")
        return left
