"""Peppy topics, services and actions over Zenoh, for consumers and for providers."""

from ._codec import Codec
from ._config import Daemon, RuntimeConfig, find_daemon
from ._consumer import Consumer, Slot
from ._control import ControlHandler, ControlService, send_control
from ._core import Core, Lifecycle
from ._discovery import Found, Survey, can_be_probed
from ._errors import BadMessage, NoAnswer, Refused, Unreachable, WireError
from ._goal import Goal
from ._keys import Address, topic_of
from ._node import Node, stop_signals
from ._provider import Provider
from ._sent_goal import Ending, Outcome, SentGoal
from ._session import (
    MAX_PAYLOAD_BYTES,
    STANDALONE_CORE_NODE,
    Credentials,
    Network,
    Router,
    RouterUnreachable,
    still_closing,
)
from ._settings import check_endpoint, check_namespace

__all__ = [
    "MAX_PAYLOAD_BYTES",
    "STANDALONE_CORE_NODE",
    "Address",
    "BadMessage",
    "Codec",
    "Consumer",
    "ControlHandler",
    "ControlService",
    "Core",
    "Credentials",
    "Daemon",
    "Ending",
    "Found",
    "Goal",
    "Lifecycle",
    "Network",
    "NoAnswer",
    "Node",
    "Outcome",
    "Provider",
    "Refused",
    "Router",
    "RouterUnreachable",
    "RuntimeConfig",
    "SentGoal",
    "Slot",
    "Survey",
    "Unreachable",
    "WireError",
    "can_be_probed",
    "check_endpoint",
    "check_namespace",
    "find_daemon",
    "send_control",
    "still_closing",
    "stop_signals",
    "topic_of",
]
