"""Random histories of tasks, through the real protocol layer and dispatcher."""

import asyncio
import json
from dataclasses import dataclass, field
from functools import cache
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from peppy_mcp_server import Endpoint
from peppy_mcp_server._calls import Origin
from peppy_mcp_server._exchange import Exchange
from peppy_mcp_server._protocol import Protocol
from peppy_mcp_server._sessions import Session
from peppy_wire import Ending, Outcome
from support.client import TASKS, envelope
from support.documents import REMOVE, bench
from support.hosts import ACCEPT, FORMS
from support.seams import ManualClock, ScriptedBridge

MEMBERS = {"go": "move", "close": "grip"}
"""By tool. Only `close` needs confirmation."""
NOES = [{"action": "decline"}, {"action": "cancel"}, ACCEPT | {"content": {"confirm": False}}]
UNCLEAR = [
    None,
    True,
    {"action": "accept"},
    {"content": {"confirm": True}},
    ACCEPT | {"content": {"confirm": 1}},
    ACCEPT | {"content": {"confirm": "true"}},
]
OUTCOMES = [
    *(Outcome(ending, reason="why") for ending in Ending),
    Outcome(Ending.COMPLETED, {"travelled": 1.0}),
    Outcome(Ending.COMPLETED, {"travelled": 1.0}, interrupted=True),
    Outcome(Ending.CANCELLED, {"travelled": float("nan")}, interrupted=True),
    None,  # The bridge gives the goal up.
]

labels = st.sampled_from("ab")
answers = st.just(ACCEPT) | st.sampled_from(NOES) | st.sampled_from(UNCLEAR)
picks = st.integers(0, 5)


@cache
def catalog(sensitive, watched):
    edits = {"rig.actions.0.safety_sensitive": sensitive}
    if watched:
        edits |= {"rig.actions.0.progress_timeout_ms": 5000, "rig.actions.0.deadline_ms": REMOVE}
    return bench(edits)


class Line(Exchange):
    def __init__(self, profile, session):
        super().__init__(profile, Origin("stdio"), None, session)
        self.sent = []

    def send(self, message):
        self.sent.append(json.loads(message))

    async def drain(self):
        pass

    def keep_alive(self):
        pass


@dataclass(eq=False)
class Call:
    """What a client knows of one call that made a task."""

    way: str
    tool: str
    label: str
    number: int = 0
    """In the audit events."""
    key: object = None
    """The id of its task, the state of its question, or the id of its elicitation."""
    waiting: list = field(default_factory=list)
    """The ids of the requests inside which it may run."""
    asking: bool = False
    goal: object = None
    last_view: dict | None = None


class LifeCycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop = asyncio.new_event_loop()
        self.crashes = []
        self.loop.set_exception_handler(lambda _, context: self.crashes.append(context))
        self.clock, self.rig = ManualClock(), ScriptedBridge()
        self.events, self.calls, self.work, self.ids = [], [], [], count(1)
        self.closed = False

    @initialize(sensitive=st.sampled_from([True, True, False]), watched=st.booleans())
    def start(self, sensitive, watched):
        async def endpoint():
            parts = catalog(sensitive, watched), {"rig": self.rig}, self.clock
            return Endpoint(*parts, on_event=self.events.append)

        self.sensitive, self.endpoint = sensitive, self.loop.run_until_complete(endpoint())
        self.protocol, session = Protocol(self.endpoint), Session(self.endpoint)
        self.lines = {profile: Line(profile, session) for profile in ("full", "tools")}
        self.send("initialize", None, protocolVersion="2025-11-25", capabilities=FORMS)

    def settle(self):
        async def turns():
            for _ in range(8):
                await asyncio.sleep(0)

        self.loop.run_until_complete(turns())

    def deliver(self, message, profile="tools"):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.work.append(self.loop.create_task(self.protocol.answer(body, self.lines[profile])))
        return self.work[-1]

    def send(self, method, declared, profile="tools", times=1, **params):
        """The result, if it comes at once. `declared` is `None` in the older era."""
        if declared is not None:
            params = envelope(method, declared, **params)[0]["params"]
        self.last_ids = [next(self.ids) for _ in range(times)]
        for request_id in self.last_ids:
            work = self.deliver({"id": request_id, "method": method, "params": params}, profile)
        self.settle()
        return json.loads(work.result().body).get("result", {}) if work.done() else {}

    def pick(self, index, condition=lambda call: True):
        fitting = [call for call in reversed(self.calls) if condition(call)]
        return fitting[index % len(fitting)] if fitting else None

    def steps(self, call):
        return [event["event"] for event in self.events if event["call"] == call.number]

    def ended(self, call):
        return "task_end" in self.steps(call)

    def take_goal(self, call):
        """The one place where a goal is accounted for."""
        assert not self.closed, "a goal during shutdown"
        call.goal = self.rig.goals[-1]
        assert (call.goal.action, call.goal.request) == (MEMBERS[call.tool], {"label": call.label})

    @rule(
        way=st.sampled_from(["task", "task, full", "in the call", "older era"]),
        tool=st.sampled_from(list(MEMBERS)),
        label=labels,
        presumes=st.booleans(),
    )
    def call(self, way, tool, label, presumes):
        way, _, profile = way.partition(", ")
        declared = {"task": TASKS, "in the call": FORMS, "older era": None}[way]
        params = {"name": f"rig.{tool}" if profile else f"rig_{tool}"}
        params["arguments"] = {"label": label}
        if presumes:  # A yes to a question that nobody has asked.
            params["inputResponses"] = {"confirmation": ACCEPT}
        is_twin = tool == "go" and label in self.moving()
        before = len(self.events)
        result = self.send("tools/call", declared, profile or "tools", **params)
        event = self.events[before]
        if event["event"] == "refusal":
            assert result["isError"]
            assert self.closed or (is_twin and self.sensitive)
            return
        call = Call(way, tool, label, event["call"], waiting=self.last_ids, asking=tool == "close")
        call.key = result.get("taskId") or result.get("requestState")
        if way == "older era" and call.asking:
            call.key = self.lines["tools"].sent[-1]["id"]
        self.calls.append(call)
        if not call.asking:
            self.take_goal(call)

    @precondition(lambda self: any(call.key for call in self.calls))
    @rule(index=picks, answer=answers, times=st.integers(1, 2), swaps=st.booleans())
    def answer(self, index, answer, times, swaps):
        """Any task at any time, so that many answers are replays or come too late."""
        call = self.pick(index, lambda call: call.key)
        heard, responses = call.asking and not self.ended(call), {"confirmation": answer}
        if call.way == "task":
            self.send("tasks/update", TASKS, times=times, taskId=call.key, inputResponses=responses)
        elif call.way == "in the call":
            heard = heard and not swaps  # The state of one call, with the arguments of another.
            params = {"name": "rig_close", "arguments": {"label": "c" if swaps else call.label}}
            params |= {"requestState": call.key, "inputResponses": responses}
            self.send("tools/call", FORMS, times=times, **params)
            if heard:
                call.waiting = self.last_ids
        else:
            for _ in range(times):
                self.deliver({"id": call.key, "result": answer})
            self.settle()
        # `1 == True`, so only the very object counts as a yes.
        if heard and answer is ACCEPT:
            call.asking = False
            self.take_goal(call)
        elif heard:
            refuses = any(answer is no for no in NOES) or call.way == "older era"
            assert self.ended(call) == refuses

    @precondition(lambda self: self.calls)
    @rule(index=picks)
    def cancel(self, index):
        call = self.pick(index)
        if call.way == "task":
            self.send("tasks/cancel", TASKS, taskId=call.key)
        elif call.way == "in the call" and not call.goal:
            return  # Between its question and the answer, no request is open.
        else:
            for request_id in call.waiting:
                cancel = {"method": "notifications/cancelled", "params": {"requestId": request_id}}
                self.deliver(cancel)
            self.settle()
        assert self.ended(call) or call.goal.cancels

    @precondition(lambda self: self.rig.goals)
    @rule(index=picks, progress=st.sampled_from([0.0, 0.5, float("inf")]))
    def feedback(self, index, progress):
        call = self.pick(index, lambda call: call.goal)
        call.goal.feedback({"progress": progress} if call.tool == "go" else {})
        self.settle()

    @precondition(lambda self: any(not goal.outcome.done() for goal in self.rig.goals))
    @rule(index=picks, outcome=st.sampled_from(OUTCOMES))
    def end_goal(self, index, outcome):
        call = self.pick(index, lambda call: call.goal and not call.goal.outcome.done())
        if outcome is None:
            call.goal.outcome.cancel()
        else:
            call.goal.outcome.set_result(outcome)
        self.settle()
        assert self.ended(call)

    @rule(ms=st.sampled_from([1, 900, 3000, 5000, 59_999, 60_000]))
    def time_passes(self, ms):
        self.clock.advance(ms)
        self.settle()

    @precondition(lambda self: len(self.calls) > 3 and not self.closed)
    @rule()
    def shut_down(self):
        self.closed = True
        self.work.append(self.loop.create_task(self.endpoint.close()))
        self.settle()
        assert all(self.ended(call) or call.goal.cancels for call in self.calls)

    @invariant()
    def every_goal_is_the_only_one_of_a_call_that_was_entitled_to_it(self):
        accounted = {call.goal for call in self.calls if call.goal}
        assert set(self.rig.goals) == accounted, "a second goal, or one without confirmation"

    def moving(self):
        """A goal can outlast its task."""
        return [c.label for c in self.calls if c.tool == "go" and not c.goal.outcome.done()]

    @invariant()
    def no_identical_sensitive_goals_run_at_once(self):
        running = self.moving()
        assert not self.sensitive or len(running) == len(set(running)), "identical goals"

    @invariant()
    def a_task_ends_once_and_leaves_no_goal_uncancelled(self):
        for call in filter(self.ended, self.calls):
            steps = self.steps(call)
            assert steps.index("task_end") == len(steps) - 1, "an event after the end"
            assert not call.goal or call.goal.outcome.done() or call.goal.cancels

    @invariant()
    def an_ended_task_never_changes(self):
        for call in [call for call in self.calls if call.way == "task"]:
            view = self.send("tasks/get", TASKS, taskId=call.key)
            if call.last_view:
                assert view in (call.last_view, {}), "a change after the end"  # {} once expired.
            elif view and view["status"] in ("input_required", "working"):
                assert not self.ended(call)
                assert call.asking == (view["status"] == "input_required")
            else:
                assert self.ended(call), "no `task_end`"
                call.last_view = view

    def teardown(self):
        try:
            self.clock.advance(10**6)
            self.settle()
            assert all(map(self.ended, self.calls)), "no `task_end`"
            assert all(work.done() for work in self.work), "a request was never answered"
            assert "internal error" not in str([work.result() for work in self.work])
            assert not self.crashes
        finally:
            self.loop.close()


TestLifeCycle = LifeCycle.TestCase
TestLifeCycle.settings = settings(max_examples=300, stateful_step_count=40)
