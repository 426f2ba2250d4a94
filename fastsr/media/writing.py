"""From frames to a picture file. libvips streams the rows, so no step copies the whole picture."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from fastsr.media.formats import (
    AVIF,
    DEFAULT_QUALITY,
    GIF,
    JPEG,
    LOSSLESS_AVIF,
    LOSSLESS_WEBP,
    PNG,
    TIFF,
    WEBP,
    Format,
)
from fastsr.media.metadata import PROFILE, field
from fastsr.media.reading import MESSAGES, Header, Picture
from fastsr.media.structure import insert_png_chunks


def check_fits(header: Header, format: Format, size: tuple[int, int]) -> list[str]:
    """Refuse a result that `format` cannot hold, and say what it holds only in part."""
    if max(size) > format.longest_side:
        raise ValueError(
            f"the result would be {size[0]:,}×{size[1]:,} and {format.name}'s limit is "
            f"{format.longest_side:,} px a side; choose a smaller size or another format"
        )
    if header.frames > 1 and not format.frames:
        raise ValueError(
            f"it has {header.frames} frames and {format.name} would keep one; "
            "choose WebP, GIF or TIFF"
        )
    losses = {
        "no transparency, so it is flattened on white": header.has_alpha and not format.alpha,
        "only 8 bits": header.dtype == np.uint16 and not format.deep,
        "no frame timing": header.frames > 1 and header.format != TIFF and format == TIFF,
    }
    return [f"{format.name} has {loss}" for loss, applies in losses.items() if applies]


def write_picture(
    picture: Picture,
    path: Path,
    format: Format,
    size: tuple[int, int],
    quality: int | None = None,
    strip: bool = False,
) -> None:
    """Save into the empty file `path`, at `size` (width, height).

    `strip` leaves no metadata but the colour profile.
    """
    with MESSAGES:
        image = picture.metadata.attached_to(_stacked(picture.frames, size))
        image = _reduced_to(format, image)
        save = getattr(image, f"{format.codec}save_target")
        options = _save_options(format, quality or DEFAULT_QUALITY, image)
    chunks = b""
    if format == PNG:
        chunks = picture.metadata.png_colour_tags + (b"" if strip else picture.metadata.png_texts)
    with path.open("r+b", buffering=0) as file:
        file.seek(len(chunks))
        target = pyvips.Target.new_to_descriptor(file.fileno())
        try:
            save(target, page_height=size[1], keep="icc" if strip else "all", **options)
        except pyvips.Error as error:
            # libvips gives no errno. If the disk is the cause, one more write raises it.
            with os.fdopen(file.fileno(), "ab", closefd=False) as again:
                again.write(bytes(1 << 16))
            cause = " ".join(error.detail.split())
            raise ValueError(f"cannot be saved as {format.name} ({cause})") from error
        if chunks:
            insert_png_chunks(file, chunks)


def as_image(pixels: np.ndarray) -> pyvips.Image:
    """Wrap contiguous HWC pixels. Savers trust the interpretation, not the sample type."""
    height, width, channels = pixels.shape
    deep = pixels.dtype == np.uint16
    grey, colour = ("grey16", "rgb16") if deep else ("b-w", "srgb")
    samples = "ushort" if deep else "uchar"
    image = pyvips.Image.new_from_memory(pixels.data, width, height, channels, samples)
    return image.copy(interpretation=grey if channels < 3 else colour)


def _stacked(frames: np.ndarray, size: tuple[int, int]) -> pyvips.Image:
    if frames.shape[1:3] == size[::-1]:
        return as_image(frames.reshape(-1, *frames.shape[2:]))
    return pyvips.Image.arrayjoin([resized(as_image(frame), *size) for frame in frames], across=1)


def resized(image: pyvips.Image, width: int, height: int) -> pyvips.Image:
    across, down = width / image.width, height / image.height
    if max(across, down) <= 1:
        return image.resize(across, vscale=down, kernel="lanczos3")
    # `resize` shifts an enlargement by half a pixel; these offsets line up the pixels' centres.
    return image.affine(
        [across, 0, 0, down],
        interpolate=pyvips.Interpolate.new("bicubic"),
        idx=0.5,
        idy=0.5,
        odx=-0.5,
        ody=-0.5,
        oarea=[0, 0, width, height],
        extend="copy",
        premultiplied=True,
    )


def on_white(image: pyvips.Image) -> pyvips.Image:
    white = 65535 if image.format == "ushort" else 255
    return image.flatten(background=white) if image.hasalpha() else image


def _reduced_to(format: Format, image: pyvips.Image) -> pyvips.Image:
    if not format.alpha:
        image = on_white(image)
    if format == GIF and field(image, PROFILE):
        image = image.icc_transform("srgb", embedded=True, input_profile="srgb", depth=8)
    return image


def _save_options(format: Format, quality: int, image: pyvips.Image) -> dict[str, Any]:
    """Fast settings: libvips's default AVIF and PNG take longer than the network.

    JPEG stays baseline without `optimize_coding`, which holds every coefficient in memory.
    """
    past_4_gb = image.width * image.height * image.bands >= 1 << 30
    options: dict[Format, dict[str, Any]] = {
        PNG: {"compression": 2, "filter": "up"},
        JPEG: {"Q": quality},
        WEBP: {"Q": quality, "effort": 2},
        LOSSLESS_WEBP: {"lossless": True, "Q": 25, "effort": 2},  # here Q is effort too
        TIFF: {"compression": "deflate", "level": 2, "bigtiff": past_4_gb},
        GIF: {"effort": 4, "keep_duplicate_frames": True},
        AVIF: {"Q": quality, "compression": "av1", "effort": 0},
        LOSSLESS_AVIF: {"lossless": True, "compression": "av1", "effort": 0},
    }
    return options[format]
