"""A test picture that moves: a ball that rolls to and fro under colour bars."""

import math
import time
from functools import cache

from PIL import Image, ImageDraw

_BARS = ["#c0c0c0", "#c0c030", "#30c0c0", "#30c030", "#c030c0", "#c03030", "#3030c0"]


def draw_picture(width: int, height: int, brightness: int = 0) -> Image.Image:
    """The picture of this moment, with `brightness` added to every level."""
    image = _backdrop(width, height).copy()
    radius, floor = height / 9, height * 0.8
    phase = time.monotonic() * 1.3
    x = width / 2 + (width / 2 - 2 * radius) * math.sin(phase)
    y = floor - radius - height / 4 * abs(math.sin(phase * 2.3))
    draw = ImageDraw.Draw(image)
    draw.ellipse((x - radius, floor - radius / 5, x + radius, floor + radius / 5), "#30343a")
    draw.circle((x, y), radius, "#e87820")
    if brightness:
        image = image.point([min(max(level + brightness, 0), 255) for level in range(256)] * 3)
    return image


def draw_depths(width: int, height: int) -> Image.Image:
    """The same scene in millimetres from 500 to 4,000, where what is brighter is nearer."""
    levels = draw_picture(width, height).convert("L").convert("I")
    return levels.point(lambda level: level * (-3500 / 255) + 4000).convert("I;16")


@cache
def _backdrop(width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "#6f8496")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, height * 0.7, width, height), "#4a4f57")
    for index, colour in enumerate(_BARS):
        left, right = (width * edge / len(_BARS) for edge in (index, index + 1))
        draw.rectangle((left, 0, right, height / 8), colour)
    return image
