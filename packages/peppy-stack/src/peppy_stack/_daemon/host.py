"""This machine's share of a stack. It takes the same orders from its own daemon as from another."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from typing import Any

from peppy_validate import PlannedInstance
from peppy_wire import Core

from .._errors import StackError
from . import builds, processes
from .instance import KILL_AFTER_SECS, Instance
from .messages import Cancel, Order, Prepare, Say, Start, Stop
from .record import InstanceRecord, Record, Share
from .tasks import all_of, cancel_once

# Else a crowd of starting processes could starve one past its deadline.
_STARTING_AT_ONCE = max(8, 2 * (os.cpu_count() or 1))
_LEFTOVER_GRACE_SECS = 1


class Host:
    def __init__(self, record: Record, require_current: Callable[[], None]) -> None:
        self._record, self._require_current = record, require_current
        self.core: Core | None = None
        self._instances: dict[str, Instance] = {}
        self._built: dict[str, builds.Built] = {}
        self._launching = ""  # The coordinator that `_built` and `_work` are for.
        self._work: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    async def handle(self, order: Order, coordinator: str | None, say: Say) -> Share:
        """`coordinator` is `None` for the user of this machine, who may stop any stack on it."""
        match order:
            case Prepare() | Start():
                assert coordinator
                self._require_current()
                self._require_free(coordinator)
                self._give_up(coordinator)  # That of a coordinator that was killed.
                async with self._turn:
                    self._require_free(coordinator)
                    await self._run(order, coordinator, say)
            case Cancel():
                self._give_up(coordinator)
            case Stop(from_wave):
                self._give_up(coordinator)
                async with self._turn:
                    if coordinator in (None, self._record.here.coordinator):
                        await self._stop(from_wave, say)
        here = self._record.here
        return here if coordinator in (None, here.coordinator) else Share()

    def _require_free(self, coordinator: str) -> None:
        stack = self._record.stack
        if stack and stack.coordinator != coordinator:
            raise StackError(
                f"it is in use by the stack `{stack.launcher}` of `{stack.coordinator}`; "
                "run `peppy stack stop` there first"
            )
        if self._work and self._launching != coordinator:
            raise StackError(f"it is in use by a launch from `{self._launching}`")

    def _give_up(self, coordinator: str | None) -> None:
        if coordinator in (None, self._launching):
            cancel_once(self._work)

    async def _run(self, order: Prepare | Start, coordinator: str, say: Say) -> None:
        work: Coroutine[Any, Any, None]
        if isinstance(order, Prepare):
            self._launching, self._built = coordinator, {}
            work = self._prepare(order, say)
        elif self._launching == coordinator and self._built:
            work = self._start(order, coordinator, say)
        else:
            raise StackError("it was restarted, or used by another launch, in the meantime")
        self._work = asyncio.create_task(work)
        try:
            await self._work
        finally:
            self._work = None

    async def _prepare(self, order: Prepare, say: Say) -> None:
        self._built = await builds.build_all(order.nodes, say)

    async def _start(self, order: Start, coordinator: str, say: Say) -> None:
        core, record = self.core, self._record
        assert core
        if not record.here.open:
            record.here = Share(order.launcher, coordinator, open=True)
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
        for wave in sorted({e.wave for e in here.instances if e.wave >= from_wave}, reverse=True):
            await self._stop_wave([each for each in here.instances if each.wave == wave], say)
        if from_wave == 0:
            await processes.end(None, (), KILL_AFTER_SECS)  # Whatever a killed daemon left.
            here.open = False
        self._record.save()

    async def _stop_wave(self, entries: list[InstanceRecord], say: Say) -> None:
        # A killed daemon's instances have no `Instance`, and no router by which to ask them.
        entries = [each for each in entries if each.live or each.instance_id in self._instances]
        if not entries:
            return
        sessions = [e.pid for e in entries if e.pid and e.created == processes.created(e.pid)]
        ours = [self._instances.pop(each.instance_id, None) for each in entries]
        owed = await all_of(instance.ask_to_stop() for instance in ours if instance)
        grace = max(_LEFTOVER_GRACE_SECS, *owed) if all(ours) else KILL_AFTER_SECS
        await processes.end([each.instance_id for each in entries], sessions, grace)
        for entry in entries:
            if entry.live:
                entry.state = "stopped"
                say(f"Stopped {entry.instance_id}")
