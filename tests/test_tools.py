"""Services as tools."""

import asyncio

import pytest

from peppy_mcp_server._calls import Caller, Origin
from peppy_wire import BadMessage, NoAnswer, Refused, Unreachable
from support.client import error_of, eventually
from support.documents import array, check


async def test_a_call_answers_in_the_same_request(client, rig):
    rig.response = {"speed": -10}
    result = await client.call("rig.speed", speed=-10, ramp=2.5)
    assert rig.calls == [("set_speed", {"speed": -10, "ramp": 2.5}, 5.0)]
    assert result["structuredContent"] == {"speed": -10}
    assert result["content"] == [{"type": "text", "text": '{"speed":-10}'}]
    assert "isError" not in result


async def test_arguments_reach_the_provider_as_native_values(client, rig):
    result = await client.call("rig.keep", serial="7", blob="AQI=", at="1969-12-31T23:59:59Z")
    assert rig.calls[0][1] == {"serial": 7, "blob": b"\1\2", "at": -(10**9)}
    assert result["structuredContent"] == {}


async def test_large_arguments_and_answers_are_converted_like_small_ones(connect, rig):
    formats = ("request_message_format", "response_message_format")
    contract = {f"interfaces.services.1.{key}": {"values": array("u64")} for key in formats}
    client = await connect(check({}, contract).catalog)
    rig.response, values = {"values": list(range(5000))}, [str(n) for n in range(5000)]
    assert (await client.call("rig.keep", values=values))["structuredContent"] == {"values": values}
    assert rig.calls[0][1] == rig.response
    assert "/values/5000" in error_of(await client.call("rig.keep", values=[*values, 1]))[1]


async def test_missing_arguments_mean_none(client, rig):
    rig.response = {"text": "a", "level": 1.0}
    assert (await client.request("tools/call", name="rig.status"))["structuredContent"]["text"]


@pytest.mark.parametrize(
    ("tool", "arguments", "pointers"),
    [
        ("rig.speed", {"speed": 11, "ramp": 0}, ["/speed"]),
        ("rig.speed", {"speed": -11, "ramp": 2.51}, ["/speed", "/ramp"]),
        ("rig.speed", {"speed": "1", "extra": 1}, ["/speed", "/extra", "/ramp"]),
        ("rig.keep", {"serial": str(2**64), "blob": "?", "at": "now"}, ["/serial", "/blob", "/at"]),
        ("rig.go", {"label": 1}, ["/label"]),
        ("rig.close", {}, ["/label"]),
    ],
)
async def test_bad_arguments_are_all_listed_and_nothing_is_sent(
    client, rig, tool, arguments, pointers
):
    result = await client.call(tool, **arguments)
    code, text = error_of(result)
    assert code == "invalid_arguments" and all(f"\n{pointer}: " in text for pointer in pointers)
    assert [issue["pointer"] for issue in result["_meta"]["peppy/error"]["issues"]] == pointers
    assert (rig.calls, rig.goals) == ([], [])


async def test_a_result_at_the_cap_passes_and_a_larger_one_is_an_error(client, rig):
    rig.response = {"text": "é" * 8 + "x", "level": 1.0}
    assert len((await client.call("rig.status"))["content"][0]["text"].encode()) == 40

    rig.response["text"] += "x"
    code, text = error_of(await client.call("rig.status"))
    assert code == "result_too_large" and "41 bytes" in text and "of 40" in text
    assert "é" not in text


async def test_a_nan_in_an_answer_is_an_error_that_shows_it_within_the_cap(client, rig):
    rig.response = {"text": "hot", "level": float("nan")}
    code, text = error_of(await client.call("rig.status"))
    assert code == "not_finite" and "ran" in text and '{"text":"hot","level":"NaN"}' in text

    rig.response["text"] *= 20
    assert error_of(await client.call("rig.status"))[0] == "result_too_large"


@pytest.mark.parametrize(
    ("failure", "code", "words"),
    [
        (Refused("too hot"), "provider_error", "failed: too hot"),
        (BadMessage("short"), "unreadable_answer", "ran, but"),
        (Unreachable("away"), "unreachable", "exceeded after 5000 ms: away; nothing was sent"),
        (NoAnswer("slow", timed_out=True), "deadline_exceeded", "5000 ms: slow; the outcome is"),
        (NoAnswer("gone", timed_out=False), "no_answer", "gone; the outcome is unknown"),
    ],
)
async def test_a_failure_says_what_is_known(client, rig, failure, code, words):
    rig.response = failure
    found, text = error_of(await client.call("rig.speed", speed=1, ramp=1))
    assert found == code and words in text
    assert len(rig.calls) == 1


async def test_a_read_only_timeout_has_no_outcome_to_worry_about(client, rig):
    rig.response = NoAnswer("slow", timed_out=True)
    assert "unknown" not in error_of(await client.call("rig.status"))[1]


async def test_a_disconnect_cancels_the_call(client, rig):
    rig.response = asyncio.Future()
    call = asyncio.create_task(client.call("rig.status"))
    await eventually(lambda: rig.calls)
    call.cancel()
    assert await eventually(rig.response.cancelled)


async def test_calls_in_flight_are_limited(client, rig):
    rig.response = asyncio.Future()
    calls = asyncio.gather(
        *(
            client.endpoint.call("rig.status", {}, Caller("full", Origin("http")))
            for _ in range(1024)
        )
    )
    assert error_of(await client.call("rig.status"))[0] == "busy"
    rig.response.set_result({"text": "", "level": 0.0})
    await calls
    assert "structuredContent" in await client.call("rig.status")


async def test_shutdown_answers_the_calls_in_flight_and_refuses_new_ones(client, rig):
    rig.response = asyncio.Future()
    call = asyncio.create_task(client.call("rig.speed", speed=1, ramp=1))
    await eventually(lambda: rig.calls)
    await client.endpoint.close()
    assert "shutting down; nothing was sent" in error_of(await client.call("rig.status"))[1]
    assert "shutting down; the outcome is unknown" in error_of(await call)[1]
