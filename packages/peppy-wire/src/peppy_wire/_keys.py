"""Zenoh key expressions, as Peppy spells them."""

from dataclasses import dataclass
from itertools import islice, product
from typing import Literal

from peppy_schema import Contract, is_addressable, is_name

from ._errors import WireError

ANY = "*"
PRESENCE = "core_node_presence"
DAEMONS = f"{PRESENCE}/*/*"

# Our own addition to Peppy's keys: `<this>/<core node>/<instance>` lives as long as a consumer.
CONSUMERS = "consumer_liveliness"
# A consumer also publishes under this. A congested link can fail and yet keep its tokens alive.
PULSES = "consumer_pulse"
PULSE_SECS = 1.0

_MAX_SPELLINGS = 64


@dataclass(frozen=True, slots=True)
class Address:
    """One running instance, and the core node (the daemon) that it runs under."""

    core_node: str
    instance_id: str

    def __post_init__(self) -> None:
        # A wildcard here would send one request to many robots.
        for name in (self.core_node, self.instance_id):
            if name == "_" or not is_name(name):
                raise WireError(f"{name!r} is not a name of ASCII letters, digits, `_` and `-`")

    def __str__(self) -> str:
        return f"{self.instance_id}@{self.core_node}"


@dataclass(frozen=True, slots=True)
class Member:
    """A topic, service or action, or with `op` one of an action's three services."""

    kind: Literal["topic", "service", "action"]
    owner: Literal["contract", "node"]
    owner_name: str
    owner_tag: str
    name: str
    op: str = ""

    def __post_init__(self) -> None:
        for name in (self.owner_name, self.owner_tag, self.name):
            if not is_addressable(name):
                raise WireError(f"{name!r} cannot be part of a Zenoh key")

    @classmethod
    def of(
        cls, contract: Contract, kind: Literal["topic", "service", "action"], name: str
    ) -> "Member":
        if name not in getattr(contract, f"{kind}s"):
            raise WireError(f"contract `{contract.identity}` declares no {kind} `{name}`")
        return cls(kind, "contract", contract.name, contract.tag, name)

    @classmethod
    def heartbeat(cls, core_node: str) -> "Member":
        return cls("topic", "node", core_node, "core", "daemon_heartbeat")

    @property
    def _target(self) -> str:
        return f"{self.owner}/{self.owner_name}/{self.owner_tag.replace('-', '_')}"

    def _tail(self, link: str) -> str:
        return f"{self.kind}/{self._target}/{link}/{self.name}" + (self.op and f"/{self.op}")

    def publication(self, producer: Address) -> str:
        return f"*/{producer.core_node}/*/{producer.instance_id}/{self._tail('_')}"

    def subscription(self, core_node: str, instance_id: str, consumer: Address) -> str:
        head = f"{consumer.core_node}/{core_node}/{consumer.instance_id}/{instance_id}"
        return f"{head}/{self._tail(ANY)}"

    def queryable(self, producer: Address) -> str:
        return f"{producer.core_node}/*/{producer.instance_id}/*/{self._tail(ANY)}"

    def selector(self, core_node: str, instance_id: str, consumer: Address) -> str:
        head = f"{core_node}/{consumer.core_node}/{instance_id}/{consumer.instance_id}"
        return f"{head}/{self._tail(ANY)}"

    def reply(self, producer: Address, core_node: str, instance_id: str) -> str:
        head = f"{core_node}/{producer.core_node}/{instance_id}/{producer.instance_id}"
        return f"{head}/{self._tail('_')}"

    def token(self, producer: Address) -> str:
        where = f"{producer.core_node}/{producer.instance_id}"
        return f"action_liveliness/{where}/{self._target}/{self.name}"


def feedback_suffix(producer: Address, goal_id: str) -> str:
    """What follows an action's publication or subscription key."""
    return f"/feedback/{producer.instance_id}/{goal_id}"


def caller_of(selector: str, producer: Address) -> tuple[str, str] | None:
    """The core node and instance that sent a query, or `None` if it is not for `producer`."""
    match selector.split("/"):
        case [core, caller_core, instance, caller_instance, _, _, _, _, "*" | "_", *_]:
            if core in (ANY, producer.core_node) and instance in (ANY, producer.instance_id):
                return caller_core, caller_instance
    return None


def sender_of(key: str) -> tuple[str, ...]:
    """The core node and instance that a sample or a reply claims to come from."""
    return tuple(key.split("/", 4)[1:4:2])


def topic_of(key: str) -> tuple[list[str], str] | None:
    """The contracts that a sample's key may name, in any namespace, and its topic.

    There may be several, since a key spells each `-` of a tag as `_`.
    """
    match key.split("/"):
        case [*_, _, _, _, _, "topic", "contract", name, tag, _, topic]:
            tags = product(*("_-" if letter == "_" else letter for letter in tag))
            return [f"{name}:{''.join(each)}" for each in islice(tags, _MAX_SPELLINGS)], topic
    return None
