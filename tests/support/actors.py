"""The other processes of a fault: `python -m support.actors ROLE ENDPOINT`.

Each prints a line for what it does, after the time on CLOCK_MONOTONIC, which all processes share.
"""

import os
import sys
import time
from pathlib import Path

from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, Router, RuntimeConfig

from . import plain_peer

CONTRACTS = Path(__file__).parents[2] / "examples/contracts"
CAMERA_OFF, CAMERA_SMALL, CAMERA_1080P = 0, 1, 2


def say(event):
    os.write(1, f"{time.monotonic()} {event}\n".encode())


def router(endpoint):
    with Router(endpoint):
        say("ready")
        sys.stdin.read()


def provider(endpoint):
    """On our library. One session carries the camera and the goals, so they compete for it.

    The brightness picks what the camera sends. An episode runs until it is cancelled, but `deaf`
    runs on, and `long` and `silent` end after 15 s, the second without feedback.
    """
    with Node(RuntimeConfig(Address("robot", "recorder_inst"), Network((endpoint,)))) as node:
        camera = node.implement(load_contract(CONTRACTS / "rgb_camera.json5"))
        recorder = node.implement(load_contract(CONTRACTS / "episode_recording.json5"))
        frames, mode = {}, CAMERA_SMALL
        for key, (width, height) in {CAMERA_SMALL: (64, 48), CAMERA_1080P: (1920, 1080)}.items():
            pixels = os.urandom(width * height * 3)
            frames[key] = {"frame": pixels, "encoding": "rgb8", "width": width, "height": height}
        camera.topic("video_stream", hz=60)(lambda: frames.get(mode))
        info = {"width": 64, "height": 48, "frames_per_second": 60, "encoding": "rgb8"}
        camera.service("video_stream_info")(lambda _: info)

        @camera.service("set_brightness")
        def switch(request):
            nonlocal mode
            mode = request["value"]
            return {"applied": mode}

        @recorder.action("record_episode")
        def record(goal):
            name, frame = goal.request["episode_name"], 0
            say(f"started {name}")
            while goal.sleep(0.1):
                frame += 1
                if name != "silent":
                    goal.feedback({"frame": frame})
                if frame == 150 and name in ("long", "silent"):
                    return {"frames": frame}
            if name == "deaf":
                say("ignored the cancel")
                time.sleep(600)
            say(f"stopped {name}")
            return {"frames": frame}

        say("ready")
        sys.stdin.read()


class _Plain(plain_peer.PlainProvider):
    camera_instance = "recorder_inst"
    info = None
    """What to answer in place of the camera's info."""

    def _info(self, call):
        if self.info is None:
            return super()._info(call)
        call.ack()
        call.finish(self.info)

    def _record(self, goal_id, name):
        say(f"started {name}")
        if name == "noisy":
            self._put_feedback(goal_id, b"garbage")
            self._put_feedback(goal_id, bytes(2**21))
            name = "endless"
        outcome = super()._record(goal_id, name)
        say(f"stopped {name}")
        return outcome


def plain(endpoint):
    """On plain Zenoh, so only a cancel stops its goals. Each line of input is an order."""
    with _Plain(endpoint) as peer:
        say("ready")
        for line in sys.stdin:
            match line.split():
                case ["frame", size, width, height]:
                    peer.publish_frame(bytes(int(size)), "rgb8", int(width), int(height))
                case ["raw", size]:
                    # Not `publish_raw`, which lets Zenoh drop what is large.
                    peer.session.put(
                        f"*/robot/*/{peer.camera_instance}/topic/{plain_peer.CAMERA}/_/video_stream",
                        b"\xff" * int(size),
                        congestion_control=plain_peer.zenoh.CongestionControl.BLOCK,
                    )
                case ["info", size]:
                    peer.info = b"\xff" * int(size)
            say(f"did {line.strip()}")


if __name__ == "__main__":
    {"router": router, "provider": provider, "plain": plain}[sys.argv[1]](sys.argv[2])
