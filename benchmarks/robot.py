"""A router and an echoing provider: `robot.py FOLDER`. Prints the router's endpoint."""

import random
import sys
from functools import cache

from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, Router, RuntimeConfig

ADDRESS = Address("robot", "load_inst")


@cache
def noise(size: int) -> bytes:
    return random.Random(0).randbytes(size)


def main() -> None:
    with Router() as router, Node(RuntimeConfig(ADDRESS, Network((router.endpoint,)))) as node:
        load = node.implement(load_contract(f"{sys.argv[1]}/contract.json5"))
        for name in ("small", "floats", "objects", "blob"):
            load.service(name)(lambda request: request)
        load.action("instant")(lambda _: None)
        load.topic("bulk", hz=1)(lambda: {"data": noise(112_500)})  # 150 KB in base64.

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

        print(router.endpoint, flush=True)
        node.serve()


if __name__ == "__main__":
    main()
