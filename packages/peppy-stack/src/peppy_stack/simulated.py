"""The nodes of the example robot. Run one with `python -m peppy_stack.simulated NAME`."""

import sys
from pathlib import Path

from peppy_schema import Message, load_contract
from peppy_wire import Goal, Node, Refused, WireError

from ._picture import draw_picture

EXAMPLES = Path(__file__).with_name("examples")
"""The example repository, which ships in this package."""

_STREAM = {"width": 640, "height": 480, "encoding": "rgb8"}
_FPS = 15
_EPISODE_FRAMES = 3 * _FPS


def uvc_camera(node: Node) -> None:
    camera = node.implement(load_contract(EXAMPLES / "contracts/rgb_camera.json5"))
    brightness = 0

    @camera.topic("video_stream", hz=_FPS)
    def capture() -> Message:
        return {"frame": draw_picture(640, 480, brightness).tobytes(), **_STREAM}

    @camera.service("video_stream_info")
    def info(_: Message) -> Message:
        return {"frames_per_second": _FPS, **_STREAM}

    @camera.service("set_brightness")
    def set_brightness(request: Message) -> Message:
        nonlocal brightness
        brightness = request["value"]
        return {"applied": brightness}


def episode_recorder(node: Node) -> None:
    recorder = node.implement(load_contract(EXAMPLES / "contracts/episode_recording.json5"))
    episodes: list[str] = []

    def require_name(request: Message) -> None:
        if not request["episode_name"].strip():
            raise Refused("an episode needs a name")

    @recorder.action("record_episode", accept=require_name)
    def record(goal: Goal) -> Message:
        frames = 0
        while frames < _EPISODE_FRAMES and goal.sleep(1 / _FPS):
            frames += 1
            goal.feedback({"frame": frames})
        episodes.append(goal.request["episode_name"])
        return {"frames": frames}

    @recorder.service("finish_session")
    def finish_session(_: Message) -> Message:
        recorded = len(episodes)
        del episodes[:recorded]
        return {"episodes_recorded": recorded}


def _main() -> None:
    nodes = {simulate.__name__: simulate for simulate in (uvc_camera, episode_recorder)}
    if len(sys.argv) != 2 or sys.argv[1] not in nodes:
        sys.exit(f"usage: python -m peppy_stack.simulated {'|'.join(nodes)}")
    try:
        with Node(sys.argv[1]) as node:
            nodes[sys.argv[1]](node)
            node.serve()
    except WireError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:  # While waiting for the router.
        sys.exit(130)


if __name__ == "__main__":
    _main()
