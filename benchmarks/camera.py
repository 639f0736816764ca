"""A 1080p camera at 30 Hz, and the least that a subscriber of it can do.

`camera.py film FOLDER ROUTER` publishes. `camera.py bare FOLDER ROUTER` drops all but two frames a
second, encodes those, and prints a line for each.
"""

import io
import signal
import sys
import time
from queue import SimpleQueue

from PIL import Image, ImageChops

from documents import ADDRESS
from peppy_schema import load_contract
from peppy_wire import Consumer, Network, Node, RuntimeConfig
from robot import noise

SIZE = 1920, 1080


def scene() -> bytes:
    """Shapes and a little sensor noise, so that its JPEG is as large as a camera's."""
    gradients = (each("L").resize(SIZE) for each in (Image.linear_gradient, Image.radial_gradient))
    planes = [Image.effect_mandelbrot(SIZE, (-2, -1.2, 1, 1.2), 60), *gradients]
    grain = Image.frombytes("L", SIZE, noise(SIZE[0] * SIZE[1])).point(lambda level: level // 20)
    return Image.merge("RGB", [ImageChops.add(plane, grain) for plane in planes]).tobytes()


def film(contract, network):
    frame = {"frame": scene(), "encoding": "rgb8", "width": SIZE[0], "height": SIZE[1]}
    with Node(RuntimeConfig(ADDRESS, network)) as node:
        node.implement(contract).topic("video", hz=30)(lambda: frame)
        print("filming", flush=True)
        signal.pause()


def bare(contract, network):
    admitted, due = SimpleQueue(), 0

    def on_message(read):
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + 0.5
            admitted.put(read)

    with Consumer(network) as consumer:
        consumer.bind(contract, ADDRESS).subscribe("video", on_message)
        while True:
            image = Image.frombytes("RGB", SIZE, admitted.get()()["frame"])
            image.save(jpeg := io.BytesIO(), "JPEG", quality=80)
            print(jpeg.tell(), flush=True)


if __name__ == "__main__":
    role, folder, router = sys.argv[1:]
    {"film": film, "bare": bare}[role](
        load_contract(f"{folder}/contract.json5"), Network((router,))
    )
