"""The bytes around a message, as Peppy v0.25.7 has them.

Peppy v0.35 changed these layouts and little else, so no other module spells them.
"""

import re
from enum import IntEnum

from peppy_schema import Field, Object, Primitive

from ._codec import codec
from ._errors import BadMessage

# Attachments. Bytes past the second are ignored.
SAMPLE = b"\x01"
DUPLICATE_SAMPLE = b"\x00"
REQUEST = b"\x03\x00"
PROBE = b"\x03\x01"
ACK = b"\x01\x00"
RESPONSE = b"\x01\x01"
HANDLER_ERROR = b"\x01\x02"

END_OF_FEEDBACK = b""

# What a daemon sends to a node's lifecycle services.
EMPTY_STRUCT = bytes.fromhex("00000000 01000000 fcffffff 00000000")
SHUTDOWN = b"shutdown"

_MAX_PROBE_BYTES = 64 * 1024 * 1024
_MAX_REASON_BYTES = 0xFFFF
_CANCEL_REPLY = Object((Field("state", Primitive("u8")),))


class GoalStatus(IntEnum):
    COMPLETED = 0
    CANCELLED = 1
    ABANDONED = 2
    EXPIRED = 3


class CancelReply(IntEnum):
    SIGNALLED = 0
    ALREADY_TERMINAL = 1
    UNKNOWN_GOAL = 2


def probe_reply(payload: bytes) -> bytes:
    """Empty, unless a bandwidth probe asks for a size."""
    sized = payload.startswith(b"PBSZ") and len(payload) >= 8
    size = int.from_bytes(payload[4:8], "little") if sized else 0
    return bytes(size if size <= _MAX_PROBE_BYTES else 0)


def pack_reason(reason: str) -> bytes:
    return reason.encode(errors="replace")


def unpack_reason(payload: bytes) -> str:
    return payload[:_MAX_REASON_BYTES].decode(errors="replace")


def pack_goal_id(goal_id: str, body: bytes = b"") -> bytes:
    return bytes([len(goal_id)]) + goal_id.encode() + body


def unpack_goal_id(payload: bytes) -> tuple[str, bytes]:
    length = payload[0] if payload else 0
    goal_id = payload[1 : 1 + length]
    if len(goal_id) != length or not re.fullmatch(rb"[A-Za-z0-9_-]+", goal_id):
        raise BadMessage("the goal id is malformed")
    return goal_id.decode(), payload[1 + length :]


def pack_acceptance(goal_response: bytes) -> bytes:
    return b"\x01\x00\x00" + goal_response


def pack_rejection(reason: str) -> bytes:
    # Cut to what the length field can count, at a character boundary.
    text = pack_reason(reason)[:_MAX_REASON_BYTES].decode(errors="ignore").encode()
    return b"\x00" + len(text).to_bytes(2, "big") + text


def unpack_goal_reply(payload: bytes) -> tuple[bool, str]:
    """Whether the goal was accepted, and the reason if it was not."""
    end = 3 + int.from_bytes(payload[1:3], "big")
    if len(payload) < end or payload[0] > 1:
        raise BadMessage("the reply to the goal is malformed")
    return payload[0] == 1, unpack_reason(payload[3:end])


def pack_cancel_reply(reply: CancelReply) -> bytes:
    return codec(_CANCEL_REPLY).encode({"state": reply.value})


def unpack_cancel_reply(payload: bytes) -> CancelReply:
    state = codec(_CANCEL_REPLY).decode(payload)["state"]
    if state > max(CancelReply):
        raise BadMessage("the reply to the cancel is malformed")
    return CancelReply(state)


def pack_result(status: GoalStatus, body: bytes = b"") -> bytes:
    return bytes([status]) + body


def unpack_result(payload: bytes) -> tuple[GoalStatus, bytes]:
    if not payload or payload[0] > max(GoalStatus):
        raise BadMessage("the reply with the goal's result is malformed")
    return GoalStatus(payload[0]), payload[1:]
