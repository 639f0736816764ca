"""The image fields of a mock message, at a size that its format and policies admit."""

from collections.abc import Callable
from dataclasses import astuple
from math import isqrt

from peppy_schema import INTEGER_RANGES, Bytes, ImageFields, Message, Primitive, Topic, TopicEntry

from ._picture import draw_picture
from ._plausible import HEIGHT, WIDTH

_EDGE_LIMITS: dict[object, int] = {Primitive(t): INTEGER_RANGES[t][1] for t in ("u8", "u16", "u32")}
_MODES = {"rgb8": "RGB", "rgba8": "RGBA", "mono8": "L"}  # One letter for each byte of a pixel.


def camera(topic: Topic, entries: list[TopicEntry]) -> Callable[[], Message] | None:
    """`None` if the topic carries no image."""
    types = {field.name: field.type for field in topic.message.fields}
    data = next((name for name, kind in types.items() if isinstance(kind, Bytes)), "")
    named = [entry.representation.fields for entry in entries if entry.representation]
    fields = named[0] if named else ImageFields(data, "encoding", "width", "height")
    pixels = types.get(fields.data)
    edge_limit = min(_EDGE_LIMITS.get(types.get(n), 0) for n in (fields.width, fields.height))
    labelled = types.get(fields.encoding) == Primitive("string")
    if not (isinstance(pixels, Bytes) and labelled and edge_limit):
        return None
    if pixels.length is None:
        width, height, encoding = WIDTH, WIDTH if fields.width == fields.height else HEIGHT, "rgb8"
        most_pixels = min(map(_pixels_that_fit, entries))
        while width > edge_limit or (width * height > most_pixels and height > 1):
            width, height = width // 2, height // 2
    elif shape := _shape_of(pixels.length, edge_limit):
        width, height, encoding = shape
    else:
        return None

    def capture() -> Message:
        frame = draw_picture(width, height).convert(_MODES[encoding]).tobytes()
        return dict(zip(astuple(fields), (frame, encoding, width, height), strict=True))

    return capture


def _shape_of(length: int, edge_limit: int) -> tuple[int, int, str] | None:
    """The frame nearest to 4:3 that takes exactly `length` bytes."""
    for encoding, mode in _MODES.items():
        pixels, rest = divmod(length, len(mode))
        heights = [
            h for h in range(1, isqrt(pixels) + 1) if pixels % h == 0 and pixels // h <= edge_limit
        ]
        if heights and not rest:
            height = min(heights, key=lambda h: abs(pixels / h / h - 4 / 3))
            return pixels // height, height, encoding
    return None


def _pixels_that_fit(entry: TopicEntry) -> int:
    if entry.max_result_bytes is None or entry.on_oversize == "downscale":
        return WIDTH * WIDTH
    room = entry.max_result_bytes - 512  # The other fields take some.
    if entry.representation and entry.representation.image == "jpeg":
        return (room - 1024) * 3  # A JPEG has a header, and this picture compresses well.
    return room // 4  # Three bytes a pixel, in base64.
