"""From a picture file to upright grey or RGB frames."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyvips

from fastsr.media import structure
from fastsr.media.formats import AVIF, GIF, JPEG, PNG, TIFF, Format, format_of
from fastsr.media.metadata import Metadata, field
from fastsr.media.tiff import tidy_tiff

MOST_PIXELS = 250_000_000
MESSAGES = threading.Lock()
"""libvips has one list of them for all threads, and pyvips empties it to look up any operation."""

_DTYPES: dict[str, np.dtype] = {"uchar": np.dtype(np.uint8), "ushort": np.dtype(np.uint16)}
_COLOUR_BANDS = {"b-w": 1, "grey16": 1, "srgb": 3, "rgb16": 3, "cmyk": 4}
_HEADER_CHECKS = {PNG: structure.check_png, AVIF: structure.check_avif}
_CONTENT_CHECKS = {JPEG: structure.tidy_jpeg, GIF: structure.whole_gif}


@dataclass(frozen=True)
class Header:
    """What `read_picture` will give for a file."""

    format: Format
    frames: int
    height: int
    width: int
    channels: int
    dtype: np.dtype

    @property
    def pixels(self) -> int:
        return self.frames * self.height * self.width

    @property
    def has_alpha(self) -> bool:
        return self.channels in (2, 4)


@dataclass(frozen=True)
class Picture:
    frames: np.ndarray
    """NHWC, uint8 or uint16, with the channels that `Upscaler` takes."""
    metadata: Metadata


def read_header(path: Path) -> Header:
    """Refuse whatever can be refused without decoding."""
    if not path.is_file():
        raise FileNotFoundError("not a file" if path.exists() else "no such file or folder")
    format = format_of(path)
    with path.open("rb", buffering=0) as file, _naming_damage(format):
        if format in _HEADER_CHECKS:
            _HEADER_CHECKS[format](file)
        return _describe(format, _load(format, _source(format, file)))


def read_picture(path: Path, header: Header) -> Picture:
    format = header.format
    with path.open("rb", buffering=0) as file, _naming_damage(format):
        if format in _CONTENT_CHECKS:
            source = pyvips.Source.new_from_memory(_CONTENT_CHECKS[format](file.read()))
        else:
            source = _source(format, file)
        image = _load(format, source, fail_on="warning")
        if _describe(format, image) != header:
            raise ValueError("the file changed while it was being read")
        if image.interpretation == "cmyk":
            depth = 8 * header.dtype.itemsize
            image = image.icc_transform(
                "srgb", embedded=True, input_profile="cmyk", intent="perceptual", depth=depth
            )
        values = np.frombuffer(image.write_to_memory(), header.dtype)
        # libvips looks for libjpeg's warnings before each strip, and so never for the last one's.
        if format == JPEG and "Corrupt JPEG data" in (messages := pyvips.Error("")).detail:
            raise messages
        metadata = Metadata.of(image, file if format == PNG else None)
    frames = values.reshape(header.frames, -1, image.width, header.channels)
    return Picture(_upright(frames, field(image, "orientation", 1)), metadata)


def _source(format: Format, file: BinaryIO) -> pyvips.Source:
    """Never by name: libvips finds options in names, and caches old contents under them."""
    if format == TIFF and (mended := tidy_tiff(file)):
        return pyvips.Source.new_from_memory(mended)
    file.seek(0)
    return pyvips.Source.new_from_descriptor(file.fileno())


@contextmanager
def _naming_damage(format: Format) -> Iterator[None]:
    try:
        with MESSAGES:
            pyvips.vips_lib.vips_error_clear()  # those about earlier files
            yield
    except pyvips.Error as error:
        cause = "".join(f" ({line})" for line in error.detail.strip().splitlines()[:1])
        raise ValueError(f"the {format.name} is truncated or damaged{cause}") from error


def _load(format: Format, source: pyvips.Source, **options: Any) -> pyvips.Image:
    """Every frame, one below the other."""
    load = getattr(pyvips.Image, f"{format.codec}load_source")
    options["access"] = "sequential"
    if format == TIFF:
        options["unlimited"] = True  # or a photograph in one strip is too large; we limit pixels
    first = load(source, **options)
    count = field(first, "n-pages", 1)
    if count == 1:
        return first
    try:
        return load(source, n=-1, **options)
    except pyvips.Error:
        load(source, page=count - 1)  # fails too if the cause is damage
        raise ValueError(
            f"its {count} pages differ in size or kind; split them into separate files"
        ) from None


def _describe(format: Format, image: pyvips.Image) -> Header:
    if (pixels := image.width * image.height) > MOST_PIXELS:
        raise ValueError(
            f"it has {pixels / 1e6:,.1f} megapixels and the limit is {MOST_PIXELS // 10**6}"
        )
    colours = _COLOUR_BANDS.get(image.interpretation, 0)
    if not (colours and image.format in _DTYPES and image.bands - colours in (0, 1)):
        raise ValueError(
            f"its pixels are {image.bands} × {image.format} ({image.interpretation}); "
            "fastsr reads grey, RGB and CMYK of up to 16 bits, with or without alpha"
        )
    frames = field(image, "n-pages", 1)
    height, width = image.height // frames, image.width
    if field(image, "orientation", 1) >= 5:
        height, width = width, height
    channels = image.bands - (image.interpretation == "cmyk")
    return Header(format, frames, height, width, channels, _DTYPES[image.format])


def _upright(frames: np.ndarray, orientation: int) -> np.ndarray:
    """A view, as the engine reads any strides."""
    if orientation >= 5:
        frames = frames.swapaxes(1, 2)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return frames[:, ::down, ::across]
