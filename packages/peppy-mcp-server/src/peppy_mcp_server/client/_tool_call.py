"""One call of a tool, and the task that it may start.

The call is sent once, whatever happens. A task outlives its client, so every way out of here
cancels it. A thread of its own talks to the server: no signal can come between a task's start
and our learning its id, and no prompt, stalled terminal or unanswered poll can hold up a cancel.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self

from ._answer import Answer, of_call
from ._connection import ClientError, Connection, NotConnected, ServerError, understood

_FIRST_POLL_SECS = 0.01
_LONGEST_POLL_SECS = 1.0
_TURN_SECS = 0.1
_UNKNOWN_TASK = -32602
_MOVING = "the robot may still be moving"
_YES, _NO = {"action": "accept", "content": {"confirm": True}}, {"action": "decline"}


class Progress(NamedTuple):
    message: str


class Question(NamedTuple):
    """Wants `ToolCall.answer`. Nothing is confirmed until then."""

    key: str
    message: str


class ToolCall:
    """Iterate over it inside its block, then take its `result`. Leaving early cancels its goal."""

    def __init__(
        self, connection: Connection, name: str, arguments: dict[str, Any], read_only: bool
    ) -> None:
        self._connection, self._name, self._arguments = connection, name, arguments
        self._read_only = read_only
        # Unlike an Event, these are safe in a signal handler.
        self._events: SimpleQueue[Progress | Question | None] = SimpleQueue()
        self._answers: SimpleQueue[tuple[str, bool]] = SimpleQueue()
        self._over: SimpleQueue[ClientError | None] = SimpleQueue()
        """The task has ended, is to be cancelled, or for this reason cannot be followed."""
        self._cancelled_at: float | None = None
        self._task_id: str | None = None
        self._end: Any = None
        self._told: set[str] = set()
        self._progress = ""
        self._outcome: Answer | ClientError | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="call", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        while self._outcome is None:
            with suppress(KeyboardInterrupt):  # A second one must not cut the cancel short.
                list(self)

    def __iter__(self) -> Iterator[Progress | Question]:
        while self._outcome is None:
            with suppress(Empty):
                if event := self._events.get(timeout=_TURN_SECS):
                    yield event
            if self._has_waited_enough() and self._outcome is None:
                self._outcome = self._unknown("the server has not answered")

    def answer(self, question: Question, confirmed: bool) -> None:
        """From any thread."""
        self._answers.put((question.key, confirmed))

    def cancel(self) -> None:
        """From any thread or signal handler. The call then ends within the client's timeout."""
        if self._cancelled_at is None:
            self._cancelled_at = time.monotonic()
            self._over.put(None)
            doing = "cancelling; waiting" if self._task_id else "waiting"
            self._events.put(Progress(f"{doing} for the server to say how the call ended"))

    def result(self) -> Answer:
        """Raises `ClientError` for any end but success, and for an outcome that is unknown."""
        if not isinstance(self._outcome, Answer):
            raise self._outcome or RuntimeError("the call has not ended")
        return self._outcome

    def _has_waited_enough(self) -> bool:
        if self._cancelled_at is None:
            return False
        harmless = self._read_only and not self._task_id
        return time.monotonic() - self._cancelled_at > (
            0.5 if harmless else self._connection.timeout
        )

    def _unknown(self, cause: object) -> ClientError:
        if self._task_id:
            return ClientError(f"{cause}; no stop of `{self._name}` was confirmed, so {_MOVING}")
        if self._read_only:
            return ClientError(str(cause))
        return ClientError(
            f"{cause}; `{self._name}` may have run, or still run, and is not repeated"
        )

    def _run(self) -> None:
        try:
            with understood():
                self._outcome = of_call(self._call())
        except ClientError as error:
            self._outcome = error
        finally:
            self._outcome = self._outcome or self._unknown("the call can no longer be followed")
            self._events.put(None)

    def _call(self) -> Any:
        if self._cancelled_at is not None:
            raise ClientError(f"`{self._name}` was cancelled before it was sent")
        params = {"name": self._name, "arguments": self._arguments}
        try:
            result = self._connection.request("tools/call", params, patient=True)
        except (NotConnected, ServerError):
            raise
        except ClientError as error:
            raise self._unknown(error) from None
        if result.get("resultType") == "input_required":  # Answering would send the call again.
            raise ClientError(f"`{self._name}` asks for input outside a task, so it was not run")
        if result.get("resultType") != "task":
            return result
        self._task_id = result["taskId"]
        for work in (self._listen, self._poll):
            threading.Thread(target=work, name="task", daemon=True).start()
        cause = f"{problem}; " if (problem := self._over.get()) else ""
        task = self._end or self._stop()
        if task["status"] == "completed":
            return task["result"]
        said = task.get("statusMessage") or task.get("error", {}).get("message", "no reason given")
        raise ClientError(f"{cause}`{self._name}` {task['status']}: {said}")

    def _poll(self) -> None:
        problem = None
        try:
            with understood():
                self._follow()
        except ClientError as error:
            problem = error
        finally:
            self._over.put(problem)

    def _follow(self) -> None:
        """Until the task has ended, or is to be cancelled."""
        pause = _FIRST_POLL_SECS
        while self._cancelled_at is None and (task := self._running()):
            try:
                key, confirmed = self._answers.get(timeout=pause)
            except Empty:
                pause = min(2 * pause, task.get("pollIntervalMs", 250) / 1000, _LONGEST_POLL_SECS)
                pause = max(pause, _FIRST_POLL_SECS)
                continue
            if self._cancelled_at is None:
                self._task("update", inputResponses={key: _YES if confirmed else _NO})
                pause = _FIRST_POLL_SECS

    def _stop(self) -> Any:
        """The task once it has ended. Unlike a call, a cancel may be sent again."""
        self._cancelled_at, sent = time.monotonic(), False
        problem = "the provider has not answered the cancel"
        # A turn early, so that this reason is the one that the caller gets.
        deadline = self._cancelled_at + self._connection.timeout - 2 * _TURN_SECS
        while time.monotonic() < deadline:
            try:
                with understood():
                    if not (sent or self._end):
                        self._task("cancel")
                        sent = True
                    if not self._running():
                        return self._end
            except ClientError as error:
                problem = str(error)
                if isinstance(error, ServerError) and error.code == _UNKNOWN_TASK:
                    break  # It was another run of the server that had it.
            time.sleep(_TURN_SECS / 2)
        raise self._unknown(problem)

    def _running(self) -> Any:
        """The task, whose progress and questions are passed on, or `None` once it has ended."""
        task = self._end or self._task("get")
        if _has_ended(task):
            self._end = task
            return None
        progress = str(task.get("statusMessage") or "")
        if task["status"] == "working" and progress not in ("", self._progress):
            self._progress = progress
            self._events.put(Progress(progress))
        for key, request in task.get("inputRequests", {}).items():
            if key not in self._told and self._cancelled_at is None:
                self._told.add(key)
                form = request["params"]["requestedSchema"]
                if form.get("properties", {}).keys() - {"confirm"}:
                    raise ClientError("the task asks for more than a confirmation")
                self._events.put(Question(key, str(request["params"]["message"])))
        return task

    def _listen(self) -> None:
        """Polls would learn of the end later, and from a server that is stopping never."""
        wanted = {"notifications": {"taskIds": [self._task_id]}}
        with (
            suppress(ClientError),
            understood(),
            closing(self._connection.send("subscriptions/listen", wanted, patient=True)) as reply,
        ):
            for message in reply:
                if message.get("method") == "notifications/tasks" and _has_ended(message["params"]):
                    self._end = message["params"]
                    self._over.put(None)
                    return

    def _task(self, verb: str, **params: Any) -> Any:
        return self._connection.request(f"tasks/{verb}", {"taskId": self._task_id, **params})


def _has_ended(task: dict[str, Any]) -> bool:
    return task["status"] in ("completed", "failed", "cancelled")
