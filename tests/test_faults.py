"""Our server and our provider over real Zenoh, when things go wrong."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from peppy_stack import Deployment, Link, serve
from peppy_wire import Address, Consumer, Ending, Network, Node, Router, RuntimeConfig, WireError
from support.client import Client, error_of, eventually
from support.documents import RIG, bench
from support.processes import running

ADDRESS = Address("robot", "rig_inst")
ONLY_MOVE = replace(RIG, services={})
SHORT = {"rig.services.0.deadline_ms": 200, "rig.actions.0.deadline_ms": 400}


@contextmanager
def robot(network, address=ADDRESS):
    seen = SimpleNamespace(speeds=[], goals=[], stopped=[], release=threading.Event())
    with Node(RuntimeConfig(address, network, shutdown_grace_secs=0)) as node:
        seen.node, rig = node, node.implement(RIG)

        @rig.service("set_speed")
        def set_speed(request):
            seen.speeds.append(request["speed"])
            if request["speed"] == 9:
                seen.release.wait(30)
            return {"speed": 10 // request["speed"]}

        @rig.action("move")
        def move(goal):
            label = goal.request["label"]
            seen.goals.append(label)
            goal.feedback({"progress": 0})
            if label == "crash":
                raise RuntimeError("the motor burnt out")
            if label == "deaf":
                seen.release.wait(30)
            elif not goal.sleep(60):
                seen.stopped.append(label)
            return {"travelled": 1}

        rig.action("grip", accept=lambda _: {"ticket": 1})(lambda _: None)
        try:
            yield seen
        finally:
            seen.release.set()


@asynccontextmanager
async def served(network, edits=None):
    links = {"rig": Link("rig_inst", "robot")}
    deployment = Deployment([bench(edits)], links, port=0, connect=network.endpoints[0])
    async with serve(deployment) as server, Client(server.urls[0]) as client:
        yield client


async def moving(client, label="a"):
    task_id = await client.start("rig.go", label=label)
    await client.feedback(task_id)
    return task_id


async def test_an_absent_provider_is_reported_and_a_late_one_gets_no_old_request(network):
    async with served(network, SHORT) as client:
        code, text = error_of(await client.call("rig.speed", speed=1, ramp=0))
        assert code == "unreachable" and "rig_inst@robot" in text and "nothing was sent" in text
        task = await client.ending(await client.start("rig.go", label="a"))
        assert task["status"] == "failed" and "not sent" in task["statusMessage"]

        with robot(network) as seen:
            result = await client.call("rig.speed", speed=5, ramp=0)
            assert result["structuredContent"] == {"speed": 2}
            assert (seen.speeds, seen.goals) == ([5], [])


async def test_a_goal_does_not_wait_out_its_deadline_for_a_provider(network):
    async with served(network) as client:
        task = await client.ending(await client.start("rig.go", label="a"))
        assert task["statusMessage"].startswith("the goal was not sent: provider rig_inst@robot")


async def test_a_pause_of_our_own_is_not_taken_for_an_absent_provider(network, monkeypatch):
    monkeypatch.setattr("peppy_wire._sent_goal._PROVIDER_WAIT", 0.2)
    with Consumer(network) as consumer:
        goal = consumer.bind(RIG, ADDRESS).send_goal("grip", {"label": "a"}, print)
        await asyncio.sleep(0)
        with robot(network):
            time.sleep(1)  # The loop stands still while the provider appears and the wait runs out.
            assert (await goal.outcome).ending is Ending.COMPLETED


async def test_a_goal_ends_when_its_consumer_falls_silent_but_keeps_its_token(network, monkeypatch):
    """As behind a link that fails while it is congested."""
    monkeypatch.setattr("peppy_wire._consumer.PULSE_SECS", 0.02)
    monkeypatch.setattr("peppy_wire._action_server._SILENCE_SECS", 1)
    with robot(network) as seen, Consumer(network) as silent, Consumer(network) as other:
        goals = [
            consumer.bind(RIG, ADDRESS).send_goal("move", {"label": label}, lambda _: None)
            for consumer, label in ((silent, "a"), (other, "b"))
        ]
        await eventually(lambda: len(seen.goals) == 2)
        await asyncio.sleep(0.2)
        silent._closed.set()
        assert (await goals[0].outcome).ending is Ending.CANCELLED
        assert seen.stopped == ["a"]


async def test_a_provider_misses_the_pulse_also_if_it_started_after_the_last(network, monkeypatch):
    monkeypatch.setattr("peppy_wire._consumer.PULSE_SECS", 3600)
    monkeypatch.setattr("peppy_wire._action_server._SILENCE_SECS", 0.5)
    with Consumer(network) as silent:
        await asyncio.sleep(0.2)
        with robot(network) as seen:
            goal = silent.bind(RIG, ADDRESS).send_goal("move", {"label": "a"}, lambda _: None)
            assert (await asyncio.wait_for(goal.outcome, 10)).ending is Ending.CANCELLED
            assert seen.stopped == ["a"]


async def test_only_the_linked_instance_in_our_namespace_is_reached(network):
    with (
        robot(network, Address("robot", "other_inst")) as neighbour,
        robot(network, Address("other", "rig_inst")) as twin,
        robot(Network(network.endpoints, "elsewhere")) as stranger,
    ):
        async with served(network, SHORT) as client:
            assert error_of(await client.call("rig.speed", speed=1, ramp=0))[0] == "unreachable"
    assert neighbour.speeds == twin.speeds == stranger.speeds == []


async def test_a_slow_service_times_out_and_a_queued_request_is_not_repeated(network):
    with robot(network) as seen:
        async with served(network, SHORT) as client:
            for speed in (9, 1):
                code, text = error_of(await client.call("rig.speed", speed=speed, ramp=0))
                assert code == "deadline_exceeded" and "200 ms" in text and "unknown" in text
            seen.release.set()
            await client.call("rig.speed", speed=2, ramp=0)
            assert seen.speeds == [9, 1, 2]


async def test_a_failing_handler_is_reported_and_the_provider_lives_on(network):
    with robot(network):
        async with served(network, {"rig.services.0.deadline_ms": 2**64 - 1}) as client:
            result = await client.call("rig.speed", speed=0, ramp=0)
            assert "ZeroDivisionError" in error_of(result)[1]
            assert "structuredContent" in await client.call("rig.speed", speed=1, ramp=0)
            task = await client.ending(await client.start("rig.go", label="crash"))
            assert "abandoned" in task["error"]["message"]


async def test_a_goal_with_no_feedback_and_no_result_completes(network):
    with robot(network):
        async with served(network) as client:
            task_id = await client.start("rig.close", label="a")
            await client.answer(task_id)
            assert (await client.ending(task_id))["result"]["structuredContent"] == {}


@pytest.mark.parametrize(("label", "words"), [("a", "has stopped"), ("deaf", "still be moving")])
async def test_a_deadline_cancels_the_goal(network, label, words):
    with robot(network):
        async with served(network, SHORT) as client:
            task = await client.ending(await client.start("rig.go", label=label))
            assert task["status"] == "failed" and words in task["statusMessage"]


async def test_shutdown_cancels_the_goal(network, caplog):
    with robot(network) as seen:
        async with served(network) as client:
            await moving(client)
        assert seen.stopped == ["a"]
        assert "shutting down; the goal has stopped" in caplog.text


async def test_a_provider_that_dies_abandons_its_goal_and_the_next_call_works(network):
    async with served(network) as client:
        with robot(network) as first:
            task_id = await moving(client, "deaf")
            first.node.close()
            message = (await client.ending(task_id))["error"]["message"]
            assert "abandoned: provider rig_inst@robot is gone" in message
        with robot(network) as second:
            await moving(client, "b")
            assert second.goals == ["b"]


async def test_a_lost_router_stops_the_goal_and_a_new_one_restores_service(router, network):
    with robot(network) as seen:
        async with served(network, SHORT | {"rig.actions.0.deadline_ms": 60000}) as client:
            task_id = await moving(client)
            router.close()
            assert "may still be moving" in (await client.ending(task_id))["error"]["message"]
            await eventually(lambda: seen.stopped == ["a"])
            text = error_of(await client.call("rig.speed", speed=1, ramp=0))[1]
            assert "router is unreachable" in text

            async def answers():
                return "isError" not in await client.call("rig.speed", speed=1, ramp=0)

            with Router(router.endpoint):
                await eventually(answers)
                assert seen.goals == ["a"]


async def test_a_provider_stops_only_the_goals_of_a_consumer_that_vanished(network):
    with robot(network) as seen, Consumer(network) as staying:
        with Consumer(network) as leaving:
            goals = [
                consumer.bind(RIG, ADDRESS).send_goal("move", {"label": label}, print)
                for consumer, label in [(leaving, "leaving"), (staying, "staying")]
            ]
            await eventually(lambda: len(seen.goals) == 2)
        await eventually(lambda: seen.stopped)
        await staying.bind(RIG, ADDRESS).call("set_speed", {"speed": 1, "ramp": 0}, 5)
        assert seen.stopped == ["leaving"]
        goals[1].cancel()
        assert (await goals[1].outcome).ending is Ending.CANCELLED


async def test_a_goal_cancelled_while_it_queues_never_starts(network):
    entered, release, started = threading.Event(), threading.Event(), []

    def slow_accept(_):
        entered.set()
        release.wait(30)

    with Node(RuntimeConfig(ADDRESS, network)) as node, Consumer(network) as consumer:
        rig = node.implement(RIG)

        @rig.action("move", accept=slow_accept)
        def move(goal):
            started.append(goal.request["label"])
            return {"travelled": 0}

        slot = consumer.bind(RIG, ADDRESS)
        first = slot.send_goal("move", {"label": "first"}, print)
        await eventually(entered.is_set)
        second = slot.send_goal("move", {"label": "second"}, print)
        [server] = rig._actions
        await eventually(lambda: len(server._running) == 2)
        second.cancel()
        await eventually(lambda: any(goal.cancel.is_set() for goal in server._running.values()))
        release.set()
        assert (await first.outcome).ending is Ending.COMPLETED
        assert (await second.outcome).ending is Ending.REJECTED
        assert started == ["first"]


STALLING_PROVIDER = """
import sys
from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, RuntimeConfig

with Node(RuntimeConfig(Address("robot", "stalled"), Network((sys.argv[1],)))) as node:
    node.implement(load_contract(sys.argv[2])).service("store")(lambda _: None)
    node.serve()
"""


async def test_a_cancel_does_not_queue_behind_a_large_request_to_a_stalled_provider(network):
    command = (sys.executable, "-c", STALLING_PROVIDER, *network.endpoints, RIG.document.path)
    with robot(network) as seen, Consumer(network) as consumer, running(*command) as process:
        stalled = consumer.bind(RIG, Address("robot", "stalled"))
        await stalled.call("store", {"serial": 0, "blob": b"", "at": 0}, 20)
        goal = consumer.bind(RIG, ADDRESS).send_goal("move", {"label": "a"}, print)
        await eventually(lambda: seen.goals)

        process.send_signal(signal.SIGSTOP)
        large = {"serial": 0, "blob": bytes(12_000_000), "at": 0}
        call = asyncio.create_task(stalled.call("store", large, 60))
        await asyncio.wait([call], timeout=0.5)  # Until the link is full.
        goal.cancel()
        await eventually(lambda: seen.stopped)
        process.send_signal(signal.SIGCONT)
        assert await call == {}  # Zenoh had not yet given up on the link.


BRAKING_PROVIDER = """
import signal, sys, time
from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, RuntimeConfig

with Node(RuntimeConfig(Address("robot", "rig_inst"), Network((sys.argv[1],)))) as node:

    @node.implement(load_contract(sys.argv[2])).action("move")
    def move(goal):
        while signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            time.sleep(0.01)
        print("moving", flush=True)
        goal.sleep(60)
        print("braking", flush=True)
        input()
        return {"travelled": 1}

    node.serve()
"""


async def test_a_repeated_signal_does_not_cut_a_provider_s_stop_short(network):
    command = (sys.executable, "-c", BRAKING_PROVIDER, *network.endpoints, RIG.document.path)
    with Consumer(network) as consumer, running(*command, stdin=subprocess.PIPE) as process:
        await eventually(lambda: consumer.find_core_nodes(ONLY_MOVE, "rig_inst"))
        goal = consumer.bind(RIG, ADDRESS).send_goal("move", {"label": "a"}, print)
        for state in ("moving\n", "braking\n"):
            assert await asyncio.to_thread(process.stdout.readline) == state
            process.terminate()
        print(file=process.stdin, flush=True)
        assert (await goal.outcome).ending is Ending.CANCELLED
        assert process.wait(20) == 0


SIGNALLED_THREAD = """
import signal, sys, threading
from peppy_wire import Network, Node, RuntimeConfig

def take_the_signal():
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

with Node(RuntimeConfig(network=Network((sys.argv[1],)))) as node:
    threading.Timer(1, take_the_signal).start()
    node.serve()
"""


def test_a_signal_that_does_not_interrupt_the_main_thread_still_ends_a_node(network):
    with running(sys.executable, "-c", SIGNALLED_THREAD, *network.endpoints) as process:
        assert process.wait(20) == 0


def test_a_provider_s_mistakes_are_named(network):
    with Node(RuntimeConfig(ADDRESS, network)) as node:
        rig = node.implement(RIG)
        rig.service("store")
        for mistake, words in [
            (lambda: rig.service("move"), "declares no service `move`"),
            (lambda: rig.service("store"), "already served"),
            (lambda: rig.action("grip"), "needs `accept`"),
            (lambda: rig.topic("pose", hz=0), "above 0"),
            (lambda: rig.publish("pose", {"x": 1.0}), "`stamp` is missing"),
            (lambda: node.implement(RIG), "already implemented"),
            (lambda: Address("*", "a"), "not a name"),
        ]:
            with pytest.raises(WireError, match=words):
                mistake()
