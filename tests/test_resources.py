"""Snapshots: freshness, the rate gate, the size policy and subscriptions."""

from contextlib import ExitStack

import pytest

from peppy_wire import BadMessage
from support.client import PREFIX, RpcError, eventually

POSE, NOTE = "peppy://resource/rig.pose", "peppy://resource/rig.note"
TAG = {PREFIX + "subscriptionId": 7}


def pose(x):
    return {"stamp": 0, "x": x}


async def test_a_resource_is_unavailable_until_its_first_message(client, rig):
    with pytest.raises(RpcError, match=f"{POSE} is unavailable") as caught:
        await client.read("rig.pose")
    assert (caught.value.status, caught.value.code) == (200, -32603)

    await rig.publish("pose", pose(0.5))
    read = await client.read("rig.pose")
    text = '{"stamp":"1970-01-01T00:00:00.000000000Z","x":0.5}'
    assert read["contents"] == [{"uri": POSE, "mimeType": "application/json", "text": text}]
    assert read["cacheScope"] == "private"


async def test_ttl_counts_down_and_then_the_snapshot_is_stale(client, rig, clock):
    await rig.publish("pose", pose(1.0))
    for step, left in [(0, 2000), (1150, 850), (850, 0)]:
        clock.advance(step)
        assert (await client.read("rig.pose"))["ttlMs"] == left
    clock.advance(1)
    with pytest.raises(RpcError, match=r"stale.* 2001 ms old and `max_age_ms` is 2000"):
        await client.read("rig.pose")

    await rig.publish("pose", pose(2.0))
    assert (await client.snapshot("rig.pose"))["x"] == 2.0


async def test_faster_messages_are_dropped_before_they_are_decoded(client, rig, clock):
    for x, step in [(1.0, 499), (2.0, 1), (3.0, 499), (4.0, 1000)]:
        await rig.publish("pose", pose(x))
        clock.advance(step)
    assert rig.decoded == [pose(1.0), pose(3.0)]
    assert (await client.snapshot("rig.pose"))["x"] == 3.0


async def test_reject_keeps_the_previous_snapshot_until_it_is_stale(client, rig, clock):
    at_the_cap = {"text": "ééééé"}
    await rig.publish("note", at_the_cap)
    clock.advance(1000)
    await rig.publish("note", {"text": "ééééé!"})
    assert await client.snapshot("rig.note") == at_the_cap
    assert (await client.read("rig.note"))["ttlMs"] == 1000

    clock.advance(1001)
    with pytest.raises(RpcError, match=r"stale.*dropped.*22 bytes, above `max_result_bytes` of 21"):
        await client.read("rig.note")


async def test_a_bad_message_uses_its_slot_and_is_explained(client, rig, clock):
    await rig.publish("pose", BadMessage("garbled"))
    await rig.publish("pose", pose(1.0))
    with pytest.raises(RpcError, match=r"unavailable.*dropped \(1 in a row\): garbled"):
        await client.read("rig.pose")

    clock.advance(500)
    await rig.publish("pose", pose(2.0))
    clock.advance(5000)
    with pytest.raises(RpcError, match=r"stale.*2000$"):
        await client.read("rig.pose")


async def test_a_scan_with_infinities_is_not_lost(client, rig):
    await rig.publish("scan", {"ranges": [0.5, float("inf"), float("-inf"), float("nan")]})
    assert await client.snapshot("rig.scan") == {"ranges": [0.5, "Infinity", "-Infinity", "NaN"]}


async def test_a_topic_without_a_format_reads_as_an_empty_object(client, rig):
    await rig.publish("tick", {})
    assert await client.snapshot("rig.tick") == {}


async def test_a_stream_opens_with_what_is_honoured(client):
    wanted = [POSE, "peppy://resource/absent", POSE]
    async with client.listen(resourceSubscriptions=wanted, toolsListChanged=True) as stream:
        assert await anext(stream) == {
            "jsonrpc": "2.0",
            "method": "notifications/subscriptions/acknowledged",
            "params": {"_meta": TAG, "notifications": {"resourceSubscriptions": [POSE]}},
        }


async def test_each_accepted_value_notifies_those_who_asked(client, rig, clock):
    async with (
        client.listen(resourceSubscriptions=[POSE, NOTE]) as both,
        client.listen(resourceSubscriptions=[NOTE]) as notes,
    ):
        await rig.publish("pose", pose(1.0))
        await rig.publish("pose", pose(2.0))  # Too soon.
        await rig.publish("note", {"text": "far too long for the cap"})
        await rig.publish("tick", {})  # Nobody asked.
        clock.advance(500)
        await rig.publish("note", {"text": "ok"})
        await rig.publish("pose", pose(3.0))
        await client.endpoint.close()

        for stream, uris in [(both, [POSE, NOTE, POSE]), (notes, [NOTE])]:
            _, *updates, last = [message async for message in stream]
            assert {update["method"] for update in updates} == {"notifications/resources/updated"}
            assert [update["params"] for update in updates] == [
                {"_meta": TAG, "uri": uri} for uri in uris
            ]
            assert (last["id"], last["result"]["resultType"]) == (7, "complete")
            assert last["result"]["_meta"].items() >= TAG.items()


async def test_streams_are_limited_and_a_closed_one_frees_its_place(client):
    subscriptions = client.endpoint.subscriptions
    with ExitStack() as others:

        def open_another():
            try:
                return others.enter_context(subscriptions.stream(subscriptions.new()))
            except Exception as error:
                assert "open streams" in str(error)

        assert all(open_another() for _ in range(1023))
        async with client.listen() as stream:
            await anext(stream)
            with pytest.raises(RpcError, match="1024 open streams"):
                await client.request("subscriptions/listen", notifications={})
        assert await eventually(open_another)
