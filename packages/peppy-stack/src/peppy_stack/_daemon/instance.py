"""One running instance: started, watched, and asked to stop."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from peppy_validate import PlannedInstance
from peppy_wire import Address, Core, RuntimeConfig

from .._errors import StackError
from . import copies, logs, processes
from .builds import Built
from .folder import folder
from .messages import Say
from .record import InstanceRecord, State
from .tasks import first_of, in_thread

logger = logging.getLogger("peppy.daemon")

KILL_AFTER_SECS = RuntimeConfig().shutdown_grace_secs + 7

_READY_SECS = 600
_FIRST_HEALTH_SECS = 15
_HEALTH_PERIOD_SECS = 5
_HEALTH_TIMEOUT_SECS = 3
_SHUTDOWN_TIMEOUT_SECS = 1
_PATIENCE_SECS = 10


class Instance:
    def __init__(
        self, record: InstanceRecord, built: Built, core: Core, changed: Callable[[], None]
    ) -> None:
        self.record, self.built, self._core, self._changed = record, built, core, changed
        self._lifecycle = core.lifecycle((built.name, built.tag), record.instance_id)
        self._folder = folder() / "instances" / record.instance_id
        self._log = self._folder / "run.log"
        self._process: asyncio.subprocess.Process | None = None
        self._watching: asyncio.Task[None] | None = None
        self.session: int | None = None
        """`None` once it is known to be empty, when its number may go to another."""

    async def start(self, plan: PlannedInstance, core_nodes: Mapping[str, str], say: Say) -> None:
        """Return once it is healthy. Raises `StackError`."""
        subject = f"instance `{plan.instance_id}` of `{plan.node}`"
        try:
            process = await self._spawn(plan, core_nodes, say)
        except (StackError, OSError) as error:
            self._set("exited", f"could not be started: {error}")
            raise StackError(f"{subject} {self.record.detail}") from None
        problem = await first_of(self._problem_starting(say), _ending(process))
        if problem:
            self._set(
                "exited", problem if process.returncode is None else f"{problem} at its start"
            )
            raise StackError(f"{subject} {self.record.detail}\n{logs.quoted(self._log)}")
        self._set("running")
        self._watching = asyncio.create_task(self._watch(process))

    async def ask_to_stop(self) -> None:
        """If it takes the request, wait for its process to end."""
        if self._watching:
            self._watching.cancel()
        healthy = self.record.state in ("running", "unhealthy")
        if self._process and self._process.returncode is None and healthy:
            with suppress(TimeoutError):
                async with asyncio.timeout(KILL_AFTER_SECS):
                    if await self._lifecycle.answers("shutdown", _SHUTDOWN_TIMEOUT_SECS):
                        await self._process.wait()

    def close(self) -> None:
        self._lifecycle.close()

    async def _spawn(
        self, plan: PlannedInstance, core_nodes: Mapping[str, str], say: Say
    ) -> asyncio.subprocess.Process:
        built, work, path = self.built, self._folder / "work", self._folder / "runtime.json5"
        work.mkdir(parents=True, exist_ok=True)
        if built.folder and (aside := await in_thread(partial(copies.renew, built.folder, work))):
            say(f"Files of {plan.instance_id} that its node's would replace are now in {aside}")
        config = RuntimeConfig(
            Address(self._core.name, plan.instance_id),
            self._core.network,
            (built.name, built.tag),
            plan.arguments,
            slot_bindings={
                slot: tuple(Address(core_nodes[name], name) for name in names)
                for slot, names in plan.links.items()
            },
            use_sim_time=plan.use_sim_time,
        )
        path.write_bytes(config.render())
        variables = {**plan.env_vars, **built.variables, "PEPPY_RUNTIME_CONFIG": str(path)}
        env = processes.environment(plan.instance_id, work, variables)
        self._process = process = await processes.spawn(built.command, env, self._log)
        self.session = process.pid
        self.record.pid, self.record.created = process.pid, processes.created(process.pid)
        self.record.log = str(self._log)
        self._changed()
        return process

    async def _problem_starting(self, say: Say) -> str | None:
        for service, limit in (("node_ready", _READY_SECS), ("node_health", _FIRST_HEALTH_SECS)):
            text = f"Waiting for {self.record.instance_id} to answer `{service}`; see {self._log}"
            reminder = asyncio.get_running_loop().call_later(_PATIENCE_SECS, say, text)
            try:
                await asyncio.wait_for(self._lifecycle.wait_for(service), limit)
            except TimeoutError:
                return f"did not answer `{service}` within {limit} s"
            finally:
                reminder.cancel()
        return None

    async def _watch(self, process: asyncio.subprocess.Process) -> None:
        self._set("exited", await first_of(_ending(process), self._check_health()))
        # What it started may still be driving the hardware.
        if not await processes.end([self.record.instance_id], [process.pid], KILL_AFTER_SECS):
            self.session = None

    async def _check_health(self) -> str:
        while True:
            await asyncio.sleep(_HEALTH_PERIOD_SECS)
            healthy = await self._lifecycle.answers("node_health", _HEALTH_TIMEOUT_SECS)
            self._set("running" if healthy else "unhealthy")
            await asyncio.to_thread(logs.rotate, self._log)

    def _set(self, state: State, detail: str = "") -> None:
        if state != self.record.state:
            self.record.state, self.record.detail = state, detail
            logger.info("instance `%s` %s", self.record.instance_id, detail or f"is {state}")
            self._changed()


async def _ending(process: asyncio.subprocess.Process) -> str:
    return processes.ending(await process.wait())
