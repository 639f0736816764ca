"""An echoing provider: `robot.py FOLDER [ROUTER]`. Prints the endpoint to connect to.

With no router it listens as a Zenoh peer, as Peppy's own nodes do, and is reached in one hop.
"""

import json
import random
import signal
import sys
from functools import cache

import zenoh

from documents import ADDRESS
from harness import free_port
from peppy_schema import load_contract
from peppy_wire import Network, Node, Provider, RuntimeConfig

BULK_BYTES = 112_500  # 150 KB in base64.


@cache
def noise(size: int) -> bytes:
    return random.Random(0).randbytes(size)


def provide(load: Provider) -> None:
    for name in ("small", "floats", "objects", "blob"):
        load.service(name)(lambda request: request)
    load.action("instant")(lambda _: None)
    load.topic("bulk", hz=1)(lambda: {"data": noise(BULK_BYTES)})

    @load.service("shoot")
    def shoot(size):
        frame = noise(size["width"] * size["height"] * 3)
        load.publish("camera", {"frame": frame, "encoding": "rgb8", **size})

    for name, encoding, pixel_bytes in [
        ("photo", "rgb8", 3),
        ("depth_png", "z16", 2),
        ("depth_grey", "z16", 2),
    ]:

        @load.service(name)
        def picture(size, encoding=encoding, pixel_bytes=pixel_bytes):
            frame = noise(size["width"] * size["height"] * pixel_bytes)
            return {"frame": frame, "encoding": encoding, **size}


def main(folder: str, router: str | None = None) -> None:
    contract = load_contract(f"{folder}/contract.json5")
    if router:
        with Node(RuntimeConfig(ADDRESS, Network((router,)))) as node:
            provide(node.implement(contract))
            print(router, flush=True)
            node.serve()
    else:
        endpoint = f"tcp/127.0.0.1:{free_port()}"
        config = {
            "mode": "peer",
            "namespace": Network().namespace,
            "listen": {"endpoints": [endpoint]},
            "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}, "delay": 0},
            "transport": {"shared_memory": {"enabled": False}},
        }
        with zenoh.open(zenoh.Config.from_json5(json.dumps(config))) as session:
            provide(Provider(session, ADDRESS, contract))
            print(endpoint, flush=True)
            signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
