"""Calls from a `Consumer` to a `Node`, over real Zenoh."""

import asyncio
import threading
from contextlib import suppress

import pytest
import uvloop

from peppy_wire import Address, Consumer, Network, NoAnswer, Node, RuntimeConfig, Unreachable
from support.client import eventually
from support.documents import example

CAMERA, ADDRESS = example().contracts["front_camera"], Address("robot", "camera")


@pytest.fixture
def gate():
    """The provider answers only while this is set."""
    return threading.Event()


@pytest.fixture
def node(router, gate):
    with Node(RuntimeConfig(ADDRESS, Network((router.endpoint,)))) as node:

        @node.implement(CAMERA).service("set_brightness")
        def brighten(request):
            gate.wait(20)
            return {"applied": request["value"]}

        yield node
        gate.set()


@pytest.fixture
def consumer(router, node):
    with Consumer(Network((router.endpoint,))) as consumer:
        yield consumer


async def test_each_call_keeps_its_own_deadline(consumer, gate):
    slot = consumer.bind(CAMERA, ADDRESS)
    gate.set()
    await slot.call("set_brightness", {"value": 0}, 20)
    gate.clear()
    timeouts = [20, 0.3, 0.1, 20, 0.2]
    calls = [
        asyncio.create_task(slot.call("set_brightness", {"value": index}, timeout))
        for index, timeout in enumerate(timeouts)
    ]
    expired = []
    for call in calls:
        call.add_done_callback(lambda call: expired.append(calls.index(call)))
    await eventually(lambda: len(expired) == 3)
    assert expired == [2, 4, 1]
    assert all(calls[index].exception().timed_out for index in expired)
    gate.set()
    assert [await calls[0], await calls[3]] == [{"applied": 0}, {"applied": 3}]


async def test_a_call_after_the_provider_has_left_is_not_sent(consumer, node, gate):
    slot = consumer.bind(CAMERA, ADDRESS)
    gate.set()
    await slot.call("set_brightness", {"value": 1}, 20)
    node.close()
    await asyncio.sleep(0.5)  # For the router to tell us.
    with pytest.raises(Unreachable):
        await slot.call("set_brightness", {"value": 2}, 0.1)


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_an_answer_that_outlives_its_loop_logs_nothing(consumer, gate, caplog, run):
    async def call(timeout):
        with suppress(NoAnswer):
            return await consumer.bind(CAMERA, ADDRESS).call(
                "set_brightness", {"value": 1}, timeout
            )

    assert run(call(0.5)) is None
    gate.set()
    assert run(call(20))  # Its answer comes behind the late one.
    assert caplog.records == []
