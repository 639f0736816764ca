"""Using the topics, services and actions of running providers, from asyncio."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Self

import zenoh

from peppy_schema import Contract, Message

from ._caller import Caller, Channel, close_channels, decoded, router_problem
from ._codec import Codec, codec
from ._discovery import answers, core_nodes
from ._errors import WireError
from ._keys import CONSUMERS, PULSE_SECS, Address, Member, sender_of
from ._sent_goal import ActionCaller, SentGoal, pulse
from ._session import MAX_PAYLOAD_BYTES, STANDALONE_CORE_NODE, Network, bounded, direct, is_message


class Consumer:
    """Joins a network. Raises `WireError` if no router answers."""

    def __init__(self, network: Network | None = None) -> None:
        # Unique, because a provider cancels the goals of a consumer whose token vanishes.
        self._address = Address(STANDALONE_CORE_NODE, f"consumer_{secrets.token_hex(6)}")
        self._requests = Channel(network or Network(), "requests")
        self._session = self._requests.session
        try:
            # A large request to a stalled provider holds up all that is behind it on its link.
            self._cancels = Channel(network or Network(), "cancels")
        except WireError:
            close_channels(self._requests)
            raise
        me = f"{self._address.core_node}/{self._address.instance_id}"
        self._token = self._session.liveliness().declare_token(f"{CONSUMERS}/{me}")
        self._closed = threading.Event()
        threading.Thread(target=self._pulse, name="pulse", daemon=True).start()
        self._tasks: set[asyncio.Task[Any]] = set()

    def bind(self, contract: Contract, producer: Address) -> "Slot":
        """The members of `contract`, as that one instance provides them."""
        return Slot(self, contract, producer)

    def find_core_nodes(self, contract: Contract, instance_id: str) -> set[str]:
        """The core nodes under which the instance answers, and those of all daemons. Blocks."""
        return core_nodes(self._session, self._address, contract, instance_id)

    def probe(self, contract: Contract, producer: Address) -> bool:
        """Whether the instance answers for any service or action of the contract. Blocks."""
        return answers(self._session, self._address, contract, producer)

    def close(self) -> None:
        self._closed.set()
        for task in self._tasks:
            task.cancel()
        close_channels(self._requests, self._cancels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pulse(self) -> None:
        while not self._closed.is_set():
            pulse(self._cancels, self._address)
            self._closed.wait(PULSE_SECS)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


class Slot:
    """A contract bound to one running instance."""

    def __init__(self, consumer: Consumer, contract: Contract, producer: Address) -> None:
        self._session, self._me, self._spawn = consumer._session, consumer._address, consumer._spawn
        self._requests, self._cancels = consumer._requests, consumer._cancels
        self._contract, self._producer = contract, producer
        self._services: dict[str, tuple[Caller, Codec, Codec]] = {}
        self._actions: dict[str, ActionCaller] = {}

    def problem(self) -> str | None:
        """Why no message can arrive now, if that is known."""
        return router_problem(self._session)

    def subscribe(
        self,
        topic: str,
        on_message: Callable[[Callable[[], Message]], None],
        max_bytes: int = MAX_PAYLOAD_BYTES,
    ) -> None:
        """Call `on_message(read)` for each message, on Zenoh's thread, so keep it brief.

        A message is neither copied nor decoded until `read()`, which any thread may call later
        and which raises `BadMessage`, also for a payload above `max_bytes`.
        """
        member = Member.of(self._contract, "topic", topic)
        decode = codec(self._contract.topics[topic].message).decode
        producer = (self._producer.core_node, self._producer.instance_id)

        def on_sample(sample: zenoh.Sample) -> None:
            if is_message(sample) and sender_of(str(sample.key_expr)) == producer:
                on_message(lambda: decode(bounded(sample.payload, max_bytes)))

        self._session.declare_subscriber(
            member.subscription(*producer, self._me), direct(on_sample)
        )

    async def call(self, service: str, request: Message, timeout: float) -> Message:
        """Send the request once. Raises `Unreachable`, `NoAnswer`, `Refused` or `BadMessage`."""
        if service not in self._services:
            member = Member.of(self._contract, "service", service)
            declared = self._contract.services[service]
            caller = Caller(self._requests, member, self._producer, self._me)
            self._services[service] = caller, codec(declared.request), codec(declared.response)
        caller, requests, responses = self._services[service]
        payload = await caller.request(lambda: requests.encode(request), timeout)
        return await decoded(responses, payload)

    def send_goal(
        self, action: str, request: Message, on_feedback: Callable[[Message], None]
    ) -> SentGoal:
        """Start a goal. `on_feedback` runs on the event loop."""
        if action not in self._actions:
            member = Member.of(self._contract, "action", action)
            declared = self._contract.actions[action]
            self._actions[action] = ActionCaller(
                self._requests, self._cancels, member, declared, self._producer, self._me
            )
        return SentGoal(self._actions[action], request, on_feedback, self._spawn)
