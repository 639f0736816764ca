"""A clock and a bridge that the test moves by hand."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from peppy_mcp_server import Clock
from peppy_wire import Outcome


@dataclass(eq=False)
class Timer:
    due: int
    callback: object

    def cancel(self):
        self.callback = lambda: None


class ManualClock(Clock):
    def __init__(self):
        self.ms, self.timers = 0, []

    def now_ns(self):
        return self.ms * 10**6

    def call_later(self, ms, callback):
        self.timers.append(Timer(self.ms + ms, callback))
        return self.timers[-1]

    def advance(self, ms):
        end = self.ms + ms
        while due := [timer for timer in self.timers if timer.due <= end]:
            timer = min(due, key=lambda timer: timer.due)
            self.timers.remove(timer)
            self.ms = timer.due
            timer.callback()
        self.ms = end


class InlineExecutor(ThreadPoolExecutor):
    """Renders a snapshot at once, so that a test need not wait for a thread."""

    def submit(self, work, *args):
        future = Future()
        try:
            future.set_result(work(*args))
        except Exception as error:
            future.set_exception(error)
        return future


class ScriptedGoal:
    def __init__(self, action, request, on_feedback):
        self.action, self.request, self.feedback = action, request, on_feedback
        self.outcome = asyncio.get_running_loop().create_future()
        self.cancels = 0

    def cancel(self):
        self.cancels += 1

    def end(self, *args, **kwargs):
        self.outcome.set_result(Outcome(*args, **kwargs))


class ScriptedBridge:
    def __init__(self):
        self.subscribers, self.calls, self.goals, self.decoded = {}, [], [], []
        self.response = {}
        """A message, an exception to raise, or a future to await."""

    def problem(self):
        return None

    def subscribe(self, topic, on_message, max_bytes):
        self.subscribers.setdefault(topic, []).append(on_message)

    async def publish(self, topic, message):
        def read():
            self.decoded.append(message)
            if isinstance(message, Exception):
                raise message
            return message

        for on_message in self.subscribers[topic]:
            on_message(read)
        for _ in range(6):  # The turns of the loop that admitting and rendering take.
            await asyncio.sleep(0)

    async def call(self, service, request, timeout):
        self.calls.append((service, request, timeout))
        if isinstance(self.response, Exception):
            raise self.response
        return await self.response if asyncio.isfuture(self.response) else self.response

    def send_goal(self, action, request, on_feedback):
        self.goals.append(ScriptedGoal(action, request, on_feedback))
        return self.goals[-1]
