"""The keys and liveliness tokens of ROS 2 topics, as rmw_zenoh spells them."""

import re
from typing import NamedTuple

TOKENS = "@ros2_lv/**"

TYPE_AND_HASH = "$*::dds_::$*/*"
"""Matches what follows a topic's name in its key."""

NO_HASH = "TypeHashNotSupported"
"""What Humble, the oldest distribution, writes in place of a type hash."""

_TAIL = re.compile(rf"(\w+)::(msg|srv|action)::dds_::(\w+)_/(RIHS\w+|{NO_HASH})", re.A)


class RosKey(NamedTuple):
    topic: str
    """With its domain in front."""
    full_type: str
    """Such as `std_msgs/msg/String`."""
    type_hash: str

    @property
    def type(self) -> str:
        return self.full_type.replace("/msg/", "/")


def ros_key(key: str) -> RosKey | None:
    topic, *tail = key.rsplit("/", 2)
    found = _TAIL.fullmatch("/".join(tail))
    return RosKey(topic, "/".join(found.group(1, 2, 3)), found[4]) if found else None


def shown(key: str) -> dict[str, str | None]:
    """The `key` and `ros_type` of an entry in an answer."""
    ros = ros_key(key)
    return {"key": ros.topic if ros else key, "ros_type": ros.type if ros else None}


def declared_key(token: str) -> str | None:
    """The key of the topic, if the token is that of a publisher or a subscription."""
    match token.split("/"):
        case [_, domain, _, _, _, "MP" | "MS", _, _, _, topic, type_name, type_hash, *_]:
            name = "/".join(filter(None, topic.split("%")))
            key = f"{domain}/{name}/{type_name}/{type_hash}"
            return key if name and ros_key(key) else None
    return None
