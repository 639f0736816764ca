"""One call of a tool, and the task that it may start.

The call is sent once, whatever happens. A task outlives its client, so every way out of here
cancels it. A thread of its own talks to the server: no signal can come between a task's start
and our learning its id, and no prompt or stalled terminal can hold up a cancel.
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
        self._answers: SimpleQueue[tuple[str, bool] | None] = SimpleQueue()
        self._cancelled_at: float | None = None
        self._task_id: str | None = None
        self._announced_end: Any = None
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
            self._answers.put(None)
            self._events.put(Progress("cancelling; waiting for the server to say how it ended"))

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
        threading.Thread(target=self._listen, name="task", daemon=True).start()
        cause = ""
        try:
            with understood():
                task = self._follow()
        except ClientError as error:
            task, cause = None, f"{error}; "
        task = task or self._stop()
        if task["status"] == "completed":
            return task["result"]
        said = task.get("statusMessage") or task.get("error", {}).get("message", "no reason given")
        raise ClientError(f"{cause}`{self._name}` {task['status']}: {said}")

    def _follow(self) -> Any:
        """The task once it has ended, or `None` once it is to be cancelled."""
        pause = _FIRST_POLL_SECS
        while self._cancelled_at is None:
            if _has_ended(task := self._state()):
                return task
            self._tell(task)
            try:
                answer = self._answers.get(timeout=pause)
            except Empty:
                pause = min(2 * pause, task.get("pollIntervalMs", 250) / 1000, _LONGEST_POLL_SECS)
                pause = max(pause, _FIRST_POLL_SECS)
                continue
            if answer and self._cancelled_at is None:
                key, confirmed = answer
                yes = {"action": "accept", "content": {"confirm": True}}
                self._task(
                    "update", inputResponses={key: yes if confirmed else {"action": "decline"}}
                )
                pause = _FIRST_POLL_SECS
        return None

    def _stop(self) -> Any:
        """The task once it has ended. Unlike a call, a cancel may be sent again."""
        self._cancelled_at, sent = time.monotonic(), False
        problem = "the provider has not answered the cancel"
        # A turn early, so that this reason is the one that the caller gets.
        while time.monotonic() - self._cancelled_at < self._connection.timeout - 2 * _TURN_SECS:
            try:
                with understood():
                    if not (sent or self._announced_end):
                        self._task("cancel")
                        sent = True
                    if _has_ended(task := self._state()):
                        return task
                    self._tell(task)
            except ClientError as error:
                problem = str(error)
                if isinstance(error, ServerError) and error.code == _UNKNOWN_TASK:
                    break  # It was another run of the server that had it.
            time.sleep(_TURN_SECS / 2)
        raise self._unknown(problem)

    def _tell(self, task: dict[str, Any]) -> None:
        if task["status"] == "working" and task.get("statusMessage", "") not in (
            "",
            self._progress,
        ):
            self._progress = str(task["statusMessage"])
            self._events.put(Progress(self._progress))
        for key, request in task.get("inputRequests", {}).items():
            if key not in self._told and self._cancelled_at is None:
                self._told.add(key)
                if not request["params"]["requestedSchema"].get("properties", {}).keys() <= {
                    "confirm"
                }:
                    raise ClientError("the task asks for more than a confirmation")
                self._events.put(Question(key, str(request["params"]["message"])))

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
                    self._announced_end = message["params"]
                    self._answers.put(None)
                    return

    def _state(self) -> Any:
        return self._announced_end or self._task("get")

    def _task(self, verb: str, **params: Any) -> Any:
        return self._connection.request(f"tasks/{verb}", {"taskId": self._task_id, **params})


def _has_ended(task: dict[str, Any]) -> bool:
    return task["status"] in ("completed", "failed", "cancelled")
