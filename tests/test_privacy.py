"""What an exposure does not select stays out of reach."""

import socket

import httpx2
import pytest

from support.client import RpcError
from support.documents import REMOVE, bench

POSE = "peppy://resource/rig.pose"


async def test_only_the_selected_members_are_listed_or_even_subscribed_to(client, rig):
    methods = ("server/discover", "tools/list", "resources/list", "resources/templates/list")
    assert "secret" not in str([await client.request(method) for method in methods])
    assert set(rig.subscribers) == {"frames", "pose", "note", "scan", "tick"}


@pytest.mark.parametrize(
    "name",
    [
        "secret_service",
        "rig.secret_service",
        "secret_action",
        "set_speed",
        "rig.set_speed",
        "move",
        "rig_speed",
        "rig.view",
        "rig.*",
        "**",
        "contract/rig/v1_b/*/secret_service",
    ],
)
async def test_a_guessed_or_internal_tool_name_is_unknown(client, rig, name):
    with pytest.raises(RpcError, match="unknown tool") as caught:
        await client.call(name)
    assert (caught.value.status, caught.value.code) == (200, -32602)
    assert (rig.calls, rig.goals) == ([], [])


@pytest.mark.parametrize(
    "uri",
    [
        *(f"peppy://resource/{name}" for name in ("secret_topic", "pose", "rig.speed", "**", "")),
        *(POSE + suffix for suffix in ("/", "?a", "/../secret_topic")),
        "rig.pose",
        "file:///etc/hostname",
    ],
)
async def test_a_guessed_or_internal_resource_is_unknown(client, rig, uri):
    await rig.publish("pose", {"stamp": 0, "x": 1.0})
    with pytest.raises(RpcError, match="unknown resource") as caught:
        await client.request("resources/read", uri=uri)
    assert (caught.value.code, caught.value.data) == (-32602, {"uri": uri})


async def test_endpoints_on_one_port_share_nothing(connect, rig, clock):
    other = {
        "manifest.tag": "v2",
        "rig.services": REMOVE,
        "rig.topics.1.member": "tick",  # The same public name for another member.
        "rig.topics.4": REMOVE,
    }
    first, second = await connect(bench(), bench(other))
    assert second.url == first.url.replace("/v1/", "/v2/")

    with pytest.raises(RpcError, match="unknown tool"):
        await second.call("rig.status")

    task_id = await first.start("rig.close", label="a")
    for request in (second.task, second.answer, second.cancel):
        with pytest.raises(RpcError, match="unknown task"):
            await request(task_id)
    assert (await first.task(task_id))["status"] == "input_required"

    async with second.listen(resourceSubscriptions=[POSE], taskIds=[task_id]) as stream:
        await rig.publish("pose", {"stamp": 0, "x": 1.0})
        await first.cancel(task_id)
        assert (await first.snapshot("rig.pose"))["x"] == 1.0
        with pytest.raises(RpcError, match="unavailable"):
            await second.read("rig.pose")
        await second.endpoint.close()
        acknowledged, end = [message async for message in stream]
    assert acknowledged["params"]["notifications"] == {"resourceSubscriptions": [POSE]}
    assert "result" in end


async def test_the_port_is_bound_to_127_0_0_1_alone(client):
    url = httpx2.URL(client.url)
    assert url.host == "127.0.0.1"
    await client.request("tools/list")
    # A listener on every address would also answer at this other loopback address.
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.2", url.port), timeout=1)
