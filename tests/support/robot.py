"""A real provider of `rig`, and the command that serves `bench` in front of it."""

import threading
from contextlib import contextmanager

from peppy_wire import Address, Node, RuntimeConfig

from .documents import FIXTURES, RIG


def linked(router):
    command = ["mcp", "run", "bench:v1", "--contracts", str(FIXTURES), "--link", "rig=arm@core"]
    return [*command, "--connect", router.endpoint, "--namespace", "local"]


@contextmanager
def rig_provider(network):
    """It shows the goals that it took and whether one was stopped."""
    with Node(RuntimeConfig(Address("core", "arm"), network)) as node:
        node.grips, node.moving, node.stopped = [], threading.Event(), threading.Event()
        rig = node.implement(RIG)
        frame = {"serial": 1, "pixels": bytes(64 * 48), "format": "mono8", "w": 64, "h": 48}
        rig.topic("frames", hz=20)(lambda: frame)
        rig.topic("pose", hz=20)(lambda: {"stamp": 0, "x": 0.5})
        rig.service("set_speed")(lambda request: {"speed": request["speed"]})

        @rig.action("move")
        def move(goal):
            node.moving.set()
            while goal.sleep(0.02):
                goal.feedback({"progress": 0.5})
            node.stopped.set()
            return {"travelled": 0.0}

        @rig.action("grip", accept=lambda _: {"ticket": 1})
        def grip(goal):
            node.grips.append(goal.request["label"])
            return {}

        yield node
