"""A labelled sheet of one crop, enlarged in several ways."""

import html
import math
from collections.abc import Mapping

import numpy as np
import pyvips

from fastsr.media.writing import as_image, on_white, resized
from fastsr.runtime import resampling
from fastsr.runtime.transparency import visible_colour
from fastsr.runtime.upscaler import Upscaler

Box = tuple[int, int, int, int]
"""Left, top, width and height."""

# The networks see this much around the crop, so that its edges are not those of a picture.
_CONTEXT = 32
_GAP = 8
_LABEL_HEIGHT = 26


def crop_box(width: int, height: int, side: int, centre: tuple[int, int] | None) -> Box:
    """A square around `centre`, moved and cut to lie inside the picture."""
    x, y = centre or (width // 2, height // 2)
    if not (0 <= x < width and 0 <= y < height):
        raise ValueError(f"{x}, {y} is outside the picture, which is {width}×{height}")
    across, down = min(side, width), min(side, height)
    left = min(max(x - across // 2, 0), width - across)
    top = min(max(y - down // 2, 0), height - down)
    return left, top, across, down


def comparison(
    pixels: np.ndarray, box: Box, upscalers: Mapping[str, Upscaler], scale: int
) -> np.ndarray:
    """`box` of the HWC `pixels` by Lanczos and by each upscaler, as 8-bit pixels without alpha."""
    left, top, width, height = box
    x, y = min(left, _CONTEXT), min(top, _CONTEXT)
    patch = pixels[top - y : top + height + _CONTEXT, left - x : left + width + _CONTEXT]

    def tile(label: str, enlarged: np.ndarray) -> pyvips.Image:
        image = resized(as_image(enlarged), patch.shape[1] * scale, patch.shape[0] * scale)
        image = on_white(image.crop(x * scale, y * scale, width * scale, height * scale))
        return _labelled(image.cast("uchar", shift=True), label)

    if patch.shape[2] in (2, 4):  # or hidden colour would leak into Lanczos alone
        patch = np.dstack([visible_colour(patch), patch[..., -1]])
    tiles = [tile("Lanczos", resampling.enlarge(patch, scale, "lanczos"))]
    for name, upscaler in upscalers.items():
        label = name if upscaler.scale == scale else f"{name}, resampled to ×{scale}"
        tiles.append(tile(label, upscaler(patch)))
    columns = len(tiles) if len(tiles) <= 4 else math.ceil(len(tiles) / 2)
    sheet = pyvips.Image.arrayjoin(tiles, across=columns, shim=_GAP, background=255)
    return np.atleast_3d(sheet.numpy())


def _labelled(image: pyvips.Image, label: str) -> pyvips.Image:
    text = pyvips.Image.text(html.escape(label), font="sans 15")  # Pango reads markup
    strip = text.embed(4, 6, max(image.width, text.width + _GAP), _LABEL_HEIGHT).invert()
    return strip.join(image, "vertical", expand=True, background=255)
