"""Camera frames as JPEG."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image

from ._limits import MAX_PIXELS

_DEFAULT_QUALITY = 80
_SMALLEST_EDGE = 16
_LARGEST_EDGE = 65500  # libjpeg's.

_COMPRESSED = ("jpeg", "mjpeg")
# Bytes per pixel, and the order of those bytes in Pillow's words. JPEG has no alpha.
_LAYOUTS = {
    "rgb8": (3, "RGB"),
    "bgr8": (3, "BGR"),
    "rgba8": (4, "RGBX"),
    "bgra8": (4, "BGRX"),
    "mono8": (1, "L"),
    "yuyv": (2, "YUYV"),
    "uyvy": (2, "UYVY"),
}

# Cameras send BT.601 in video range (luma 16-235, chroma 16-240); JPEG uses all of 0-255.
_LUMA = [min(max(round((level - 16) * 255 / 219), 0), 255) for level in range(256)]
_CHROMA = [min(max(round((level - 128) * 255 / 224) + 128, 0), 255) for level in range(256)]


class Frame(NamedTuple):
    data: bytes
    encoding: str
    width: int
    height: int


def jpegs(frame: Frame, quality: int | None) -> Iterator[Frame]:
    """The frame as JPEG, then again and again at half the size. Raises `ValueError`."""
    quality = quality or _DEFAULT_QUALITY
    if frame.encoding in _COMPRESSED:
        yield frame
        label, image = frame.encoding, _decompress(frame.data)
    else:
        label, image = "mjpeg", _from_pixels(frame)
        yield _compress(image, label, quality)
    while min(image.size) // 2 >= _SMALLEST_EDGE:
        image = image.reduce(2, (0, 0, image.width // 2 * 2, image.height // 2 * 2))
        yield _compress(image, label, quality)


def _compress(image: Image.Image, label: str, quality: int) -> Frame:
    output = io.BytesIO()
    image.save(output, "JPEG", quality=quality)
    return Frame(output.getvalue(), label, *image.size)


def _decompress(data: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        _check_size(*image.size)
        image.load()
    except Image.DecompressionBombError:
        raise ValueError("the JPEG is larger than the limit of 64 megapixels") from None
    except OSError:
        raise ValueError("the frame is labelled as JPEG but cannot be decoded") from None
    return image


def _from_pixels(frame: Frame) -> Image.Image:
    data, encoding, width, height = frame
    if encoding not in _LAYOUTS:
        known = ", ".join([*_LAYOUTS, *_COMPRESSED])
        raise ValueError(f"the encoding {encoding[:40]!r} is not one of {known}")
    _check_size(width, height)
    depth, order = _LAYOUTS[encoding]
    if len(data) != (needed := width * height * depth):
        raise ValueError(f"a {width}x{height} {encoding} frame has {needed} bytes, not {len(data)}")
    if "Y" in order:
        return _from_yuv(frame, order)
    return Image.frombytes("L" if depth == 1 else "RGB", (width, height), data, "raw", order)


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
        raise ValueError(f"a JPEG cannot be {width}x{height}")
