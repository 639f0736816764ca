"""Camera and depth frames as JPEG or 16-bit PNG."""

import io
import zlib
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from PIL import Image

from peppy_schema import DepthRange, Representation

from ._limits import MAX_PIXELS
from ._memory_file import written

_SMALLEST_EDGE = 16
_LARGEST_EDGE = 65500  # libjpeg's.


class Codec(NamedTuple):
    name: str
    mime_type: str
    start: bytes
    end: bytes
    """A whole file holds this mark, and padding may follow it."""
    labels: tuple[str, ...]
    """The encodings that name it. We write the first."""

    def looks_whole(self, data: bytes) -> bool:
        return data.startswith(self.start) and data.rfind(self.end) > 0


CODECS = {
    "jpeg": Codec("JPEG", "image/jpeg", b"\xff\xd8\xff", b"\xff\xd9", ("mjpeg", "jpeg")),
    "png16": Codec("PNG", "image/png", b"\x89PNG", b"IEND", ("png",)),
}

# Bytes per pixel, and the order of those bytes in Pillow's words. JPEG has no alpha.
_COLOUR_LAYOUTS = {
    "rgb8": (3, "RGB"),
    "bgr8": (3, "BGR"),
    "rgba8": (4, "RGBX"),
    "bgra8": (4, "BGRX"),
    "mono8": (1, "L"),
    "yuyv": (2, "YUYV"),
    "uyvy": (2, "UYVY"),
}
_DEPTH_LAYOUTS = dict.fromkeys(("z16", "mono16", "16UC1"), (2, "I;16"))

# Cameras send BT.601 in video range (luma 16-235, chroma 16-240); JPEG uses all of 0-255.
_LUMA = [min(max(round((level - 16) * 255 / 219), 0), 255) for level in range(256)]
_CHROMA = [min(max(round((level - 128) * 255 / 224) + 128, 0), 255) for level in range(256)]


class Frame(NamedTuple):
    data: bytes
    encoding: str
    width: int
    height: int


def versions(frame: Frame, wanted: Representation, room: int | None) -> Iterator[Frame]:
    """The frame in a codec, then again and again at half the size. Raises `ValueError`.

    Those above `room` bytes are left out, all but the smallest.
    """
    codec = CODECS[wanted.image]
    if compressed := frame.encoding in codec.labels:
        yield frame
        label, image = frame.encoding, _decompress(frame.data, codec)
    else:
        label, image = codec.labels[0], _from_pixels(frame, wanted)
    while True:
        smallest = min(image.size) // 2 < _SMALLEST_EDGE
        if not compressed and (data := _compress(image, wanted, None if smallest else room)):
            yield Frame(data, label, *image.size)
        if smallest:
            return
        compressed, image = False, _halve(image, wanted)


def _halve(image: Image.Image, wanted: Representation) -> Image.Image:
    width, height = image.width // 2, image.height // 2
    if wanted.image == "png16":  # The mean of two depths is a place where nothing is.
        return image.resize((width, height), Image.Resampling.NEAREST)
    return image.reduce(2, (0, 0, width * 2, height * 2))


def _compress(image: Image.Image, wanted: Representation, room: int | None) -> bytes | None:
    if wanted.image == "png16":  # Six times as fast as the default, and 5% larger.
        return written(partial(image.save, format="PNG", compress_type=zlib.Z_RLE), room)
    quality = wanted.quality or wanted.DEFAULT_QUALITY
    return written(partial(image.save, format="JPEG", quality=quality), room)


def _decompress(data: bytes, codec: Codec) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=[codec.name])
        _check_size(*image.size)
        image.load()
    except Image.DecompressionBombError:
        raise ValueError(f"the {codec.name} is larger than the limit of 64 megapixels") from None
    except (OSError, SyntaxError):  # The second is Pillow's word for a broken PNG chunk.
        raise ValueError(f"the frame is labelled as {codec.name} but cannot be decoded") from None
    return image


def _from_pixels(frame: Frame, wanted: Representation) -> Image.Image:
    data, encoding, width, height = frame
    layouts = _DEPTH_LAYOUTS if wanted.is_depth else _COLOUR_LAYOUTS
    if encoding not in layouts:
        known = ", ".join([*layouts, *CODECS[wanted.image].labels])
        hint = "; depth needs `png16` or a `depth_range`" if encoding in _DEPTH_LAYOUTS else ""
        raise ValueError(f"the encoding {encoding[:40]!r} is not one of {known}{hint}")
    _check_size(width, height)
    pixel_bytes, order = layouts[encoding]
    if len(data) != (needed := width * height * pixel_bytes):
        raise ValueError(f"a {width}x{height} {encoding} frame has {needed} bytes, not {len(data)}")
    if "Y" in order:
        return _from_yuv(frame, order)
    mode = order if order in ("L", "I;16") else "RGB"
    image = Image.frombytes(mode, (width, height), data, "raw", order)
    if wanted.depth_range:
        return image.convert("I").point(_greys(wanted.depth_range), "L")
    return image


@cache
def _greys(depths: DepthRange) -> list[int]:
    """The level for each sample. 0 means that the camera measured nothing there."""
    span = depths.far - depths.near
    nearness = (min(max(depths.far - sample, 0), span) / span for sample in range(1, 2**16))
    return [0, *(round(255 * part) for part in nearness)]


def _from_yuv(frame: Frame, order: str) -> Image.Image:
    """4:2:2, where each pair of pixels shares one U and one V."""
    size = frame.width, frame.height
    if frame.width % 2:
        raise ValueError(f"a {frame.encoding} frame has an even width, not {frame.width}")
    luma = Image.frombytes("LA", size, frame.data).getchannel(order.index("Y")).point(_LUMA)
    pairs = Image.frombytes("RGBA", (frame.width // 2, frame.height), frame.data)
    chroma = [
        pairs.getchannel(order.index(plane)).point(_CHROMA).resize(size, Image.Resampling.NEAREST)
        for plane in "UV"
    ]
    return Image.merge("YCbCr", [luma, *chroma])


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"a {width}x{height} frame is larger than the limit of 64 megapixels")
    if not (0 < width <= _LARGEST_EDGE and 0 < height <= _LARGEST_EDGE):
        raise ValueError(f"an image cannot be {width}x{height}")
