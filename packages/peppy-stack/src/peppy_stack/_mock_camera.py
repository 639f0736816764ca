"""The image fields of a mock message, at a size that its format and policies admit."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from math import isqrt

from peppy_schema import (
    INTEGER_RANGES,
    Bytes,
    ImageFields,
    Message,
    MessageFormat,
    Primitive,
    ServiceEntry,
    TopicEntry,
)

from ._picture import draw_depths, draw_picture
from ._plausible import HEIGHT, WIDTH

DEPTH_ENCODING = "z16"

_EDGE_LIMITS: dict[object, int] = {Primitive(t): INTEGER_RANGES[t][1] for t in ("u8", "u16", "u32")}
_MODES = {"rgb8": "RGB", "rgba8": "RGBA", "mono8": "L"}  # One letter for each byte of a pixel.


def camera(
    message: MessageFormat, entries: Sequence[TopicEntry | ServiceEntry]
) -> Callable[[], Message] | None:
    """`None` if the message carries no image."""
    types = {field.name: field.type for field in message.fields}
    data = next((name for name, kind in types.items() if isinstance(kind, Bytes)), "")
    wanted = [entry.representation for entry in entries if entry.representation]
    fields = wanted[0].fields if wanted else ImageFields(data, "encoding", "width", "height")
    depths = any(each.is_depth for each in wanted)
    encodings = (
        {DEPTH_ENCODING: 2} if depths else {name: len(mode) for name, mode in _MODES.items()}
    )
    pixels = types.get(fields.data)
    edge_limit = min(_EDGE_LIMITS.get(types.get(n), 0) for n in (fields.width, fields.height))
    labelled = types.get(fields.encoding) == Primitive("string")
    if not (isinstance(pixels, Bytes) and labelled and edge_limit):
        return None
    if pixels.length is None:
        width, height = WIDTH, WIDTH if fields.width == fields.height else HEIGHT
        encoding = next(iter(encodings))
        most_pixels = min(map(_pixels_that_fit, entries))
        while width > edge_limit or (width * height > most_pixels and height > 1):
            width, height = width // 2, height // 2
    elif shape := _shape_of(pixels.length, edge_limit, encodings):
        width, height, encoding = shape
    else:
        return None

    def capture() -> Message:
        if depths:
            image = draw_depths(width, height)
        else:
            image = draw_picture(width, height).convert(_MODES[encoding])
        return dict(zip(astuple(fields), (image.tobytes(), encoding, width, height), strict=True))

    return capture


def _shape_of(
    length: int, edge_limit: int, encodings: dict[str, int]
) -> tuple[int, int, str] | None:
    """The frame nearest to 4:3 that takes exactly `length` bytes."""
    for encoding, pixel_bytes in encodings.items():
        pixels, rest = divmod(length, pixel_bytes)
        heights = [
            h for h in range(1, isqrt(pixels) + 1) if pixels % h == 0 and pixels // h <= edge_limit
        ]
        if heights and not rest:
            height = min(heights, key=lambda h: abs(pixels / h / h - 4 / 3))
            return pixels // height, height, encoding
    return None


def _pixels_that_fit(entry: TopicEntry | ServiceEntry) -> int:
    if entry.max_result_bytes is None or entry.on_oversize == "downscale":
        return WIDTH * WIDTH
    room = entry.max_result_bytes - 512  # The other fields take some.
    if entry.representation and entry.representation.image == "jpeg":
        return (room - 1024) * 3  # A JPEG has a header, and this picture compresses well.
    return room // 4  # Three bytes a pixel, in base64.
