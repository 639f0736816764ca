"""An action as a task.

    input_required -> working -> completed | cancelled | failed

A task sends at most one goal, only on entering `working`, and never changes once it has ended.
It is `cancelled` only when nothing is known to run any more; when that is unknown, it fails and
says so.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from peppy_mapping import ActionTool, format_time, from_json, to_json
from peppy_schema import Message
from peppy_wire import Ending, Outcome

from ._audit import Trail
from ._calls import Caller
from ._confirmation import KEY, question, verdict
from ._jsonrpc import INTERNAL_ERROR, encode
from ._profiles import Profile
from ._results import Answers, ToolResult, unreadable_answer
from ._seams import Bridge, Clock, RunningGoal, Timer

logger = logging.getLogger("peppy.server")

_TTL_GRACE_MS = 1000
_STOP_WAIT_MS = 900  # So that a task has ended by the end of its TTL.
_MAX_TTL_MS = 2**53 - 1
_DAY_MS = 86_400_000
_POLL_INTERVAL_MS = 250
_MOVING = "the robot may still be moving"


class ServedAction:
    """What the tasks of one tool share."""

    def __init__(self, tool: ActionTool, bridge: Bridge, profile: Profile) -> None:
        self.entry, self.bridge, self.profile = tool.entry, bridge, profile
        self.to_request = from_json(tool.action.goal_request)
        self.feedback_to_json = to_json(tool.action.feedback, spell_non_finite=True)
        self.answers = Answers(tool.entry.name, tool.action.result)


class Task:
    def __init__(
        self,
        action: ServedAction,
        arguments: Any,
        request: Message,
        request_bytes: int,
        trail: Trail,
        clock: Clock,
        on_change: Callable[["Task"], None],
    ) -> None:
        entry = action.entry
        self.id = secrets.token_urlsafe(24)
        deadline_ms = entry.deadline_ms or _DAY_MS - _TTL_GRACE_MS
        self.ttl_ms = min(deadline_ms + _TTL_GRACE_MS, _MAX_TTL_MS)
        self.result: asyncio.Future[ToolResult] = asyncio.get_running_loop().create_future()
        """How it ended, for a caller that waits inside its call."""
        self.question: dict[str, Any] | None = None
        """The elicitation that it waits on."""
        self.action, self._clock, self._on_change = action, clock, on_change
        self._created_at = self._updated_at = format_time(time.time_ns())
        self._status, self.message = "working", ""
        self.request, self.request_bytes, self._trail = request, request_bytes, trail
        self.goal: RunningGoal | None = None
        self._cancel_requested = False
        self._halt_cause = ""
        self._timer = self._halt_after(deadline_ms, "deadline exceeded after")
        self._silence: Timer | None = None
        self._expect_feedback()
        if entry.confirmation_required:
            self._status, self.message = "input_required", "waiting for confirmation"
            self.question = question(entry, arguments, action.profile)
        else:
            self._send_goal()
        trail.note("call", self._status)

    @property
    def ended(self) -> bool:
        return self._status not in ("input_required", "working")

    def handle(self) -> dict[str, Any]:
        return {
            "taskId": self.id,
            "status": self._status,
            **({"statusMessage": self.message} if self.message else {}),
            "createdAt": self._created_at,
            "lastUpdatedAt": self._updated_at,
            "ttlMs": self.ttl_ms,
            "pollIntervalMs": _POLL_INTERVAL_MS,
        }

    def view(self) -> dict[str, Any]:
        """The handle, with the question, result or error that goes with its status."""
        view = self.handle()
        match self._status:
            case "input_required":
                view["inputRequests"] = {KEY: self.question}
            case "completed":
                view["result"] = {"resultType": "complete", **self.result.result().to_json()}
            case "failed":
                view["error"] = {"code": INTERNAL_ERROR, "message": self.message}
        return view

    def answer(self, answer: Any, by: Caller, *, final: bool = False) -> None:
        """One that is neither yes nor no leaves the question open, or if it is `final` is a no."""
        confirmed = verdict(answer)
        if self._status != "input_required" or (confirmed is None and not final):
            return
        self._trail.note("confirmation", "confirmed" if confirmed else "declined", by=by)
        if confirmed:
            self._send_goal()
            self._change("working", "")
        else:
            self._change("cancelled", "not confirmed; no goal was sent")

    def cancel(self) -> None:
        if self._status == "input_required":
            self._change("cancelled", "cancelled before confirmation; no goal was sent")
        elif self.goal and not self._cancel_requested:
            self._cancel_requested = True
            self.goal.cancel()
            self._change("working", "cancel requested; waiting for the provider to stop")

    def halt(self, cause: str, wait_ms: int) -> None:
        """End the task on our own account, giving the provider `wait_ms` to confirm the stop."""
        if self._status == "input_required":
            self._fail(f"{cause} while waiting for confirmation; no goal was sent")
        elif self.goal and not self._halt_cause:
            self._halt_cause = cause
            self.goal.cancel()
            self._timer.cancel()
            unconfirmed = f"a cancel was sent but the provider has not confirmed it, so {_MOVING}"
            self._timer = self._clock.call_later(wait_ms, lambda: self._fail(unconfirmed))

    def _halt_after(self, ms: int, cause: str) -> Timer:
        return self._clock.call_later(ms, lambda: self.halt(f"{cause} {ms} ms", _STOP_WAIT_MS))

    def _expect_feedback(self) -> None:
        if self._silence:
            self._silence.cancel()
        if (ms := self.action.entry.progress_timeout_ms) and not self.ended:
            self._silence = self._halt_after(ms, "progress timeout: no feedback for")

    def _send_goal(self) -> None:
        entry, bridge = self.action.entry, self.action.bridge
        self.goal = bridge.send_goal(entry.member, self.request, self._on_feedback)
        self.goal.outcome.add_done_callback(self._on_outcome)

    def _on_feedback(self, feedback: Message) -> None:
        self._expect_feedback()
        with suppress(ValueError):  # Skips a message with a time that cannot be written.
            text = encode(self.action.feedback_to_json(feedback)).decode()
            self._change("working", f"cancel requested; {text}" if self._cancel_requested else text)

    def _on_outcome(self, future: asyncio.Future[Outcome]) -> None:
        if future.cancelled() or future.exception():
            self._fail(f"the goal can no longer be followed, so {_MOVING}")
            return
        outcome = future.result()
        match outcome.ending:
            case Ending.COMPLETED if not outcome.interrupted:
                self._change("completed", "", self._result(outcome))
            case Ending.COMPLETED:
                text = self._result(outcome).text
                self._cancelled(f"the goal has stopped, though reported as completed: {text}")
            case Ending.CANCELLED:
                self._cancelled(f"the goal has stopped: {self._result(outcome).text}")
            case Ending.REJECTED | Ending.UNSENT:
                verb = "rejected" if outcome.ending is Ending.REJECTED else "not sent"
                end = self._cancelled if self._cancel_requested else self._fail
                end(f"the goal was {verb}: {outcome.reason or 'no reason was given'}")
            case Ending.ABANDONED:
                self._fail("the goal was abandoned: its provider ended it without a result")
            case Ending.EXPIRED:
                self._fail("the goal expired: its provider no longer holds the result")
            case Ending.LOST:
                retry = "a cancel is sent as soon as the provider can be reached"
                self._fail(f"the goal was abandoned: {outcome.reason}, so {_MOVING}; {retry}")

    def _result(self, outcome: Outcome) -> ToolResult:
        if outcome.result is None:
            return unreadable_answer(self.action.entry.name, outcome.reason)
        return self.action.answers.result(outcome.result)

    def _cancelled(self, message: str) -> None:
        if self._halt_cause and not self._cancel_requested:
            self._fail(message)
        else:
            self._change("cancelled", message)

    def _fail(self, message: str) -> None:
        if not self.ended:
            message = f"{self._halt_cause}; {message}" if self._halt_cause else message
            logger.warning("`%s` failed: %s", self.action.entry.name, message)
            self._change("failed", message)

    def _change(self, status: str, message: str, result: ToolResult | None = None) -> None:
        if self.ended:
            return
        self._status, self.message, self.question = status, message, None
        self._updated_at = format_time(time.time_ns())
        if self.ended:
            self._timer.cancel()
            self._expect_feedback()
            self.goal, self.request = None, {}  # A task is kept long after it ends.
            name = self.action.entry.name
            result = result or ToolResult(f"`{name}` {status}: {message}", status)
            self.result.set_result(result)
            self._trail.note("task_end", result.error_code or status, message)
        self._on_change(self)
