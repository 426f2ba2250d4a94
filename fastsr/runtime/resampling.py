"""MATLAB's ``imresize``, which the super-resolution literature trains and scores with.

Pictures are HW or HWC. Integer pictures are rounded and clamped after each of the two passes, as
MATLAB does; floats are not clamped.
"""

import math
from typing import Literal

import numpy as np

Kernel = Literal["bicubic", "lanczos"]


def enlarge(pixels: np.ndarray, scale: int, kernel: Kernel = "bicubic") -> np.ndarray:
    return resize(pixels, pixels.shape[0] * scale, pixels.shape[1] * scale, kernel)


def shrink(pixels: np.ndarray, scale: int, kernel: Kernel = "bicubic") -> np.ndarray:
    """Antialiased. Rows and columns past a multiple of `scale` are dropped first."""
    height, width = pixels.shape[0] // scale, pixels.shape[1] // scale
    return resize(pixels[: height * scale, : width * scale], height, width, kernel)


def resize(pixels: np.ndarray, height: int, width: int, kernel: Kernel = "bicubic") -> np.ndarray:
    if min(height, width, *pixels.shape[:2]) < 1:
        raise ValueError(f"cannot resize {pixels.shape[1]}×{pixels.shape[0]} to {width}×{height}")
    for count in (height, width):
        pixels = np.ascontiguousarray(_resize_rows(pixels, count, kernel).swapaxes(0, 1))
    return pixels


def taps(old: int, new: int, kernel: Kernel = "bicubic") -> tuple[np.ndarray, np.ndarray]:
    """For each of `new` samples, the indices among the `old` that it mixes, and their weights."""
    response, radius = {"bicubic": (_cubic, 2), "lanczos": (_lanczos, 3)}[kernel]
    step = old / new
    stretch = max(step, 1)  # a wider kernel is the antialiasing
    reach = radius * stretch
    centres = (np.arange(new)[:, None] + 0.5) * step - 0.5
    positions = np.floor(centres - reach) + 1 + np.arange(math.ceil(2 * reach))
    weights = response(np.abs(centres - positions) / stretch)
    folded = positions.astype(np.intp) % (2 * old)
    return np.minimum(folded, 2 * old - 1 - folded), weights / weights.sum(1, keepdims=True)


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' kernel with a = -0.5."""
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.select([distance <= 1, distance < 2], [near, far])


def _lanczos(distance: np.ndarray) -> np.ndarray:
    return np.sinc(distance) * np.sinc(distance / 3) * (distance < 3)


def _resize_rows(pixels: np.ndarray, count: int, kernel: Kernel) -> np.ndarray:
    indices, weights = taps(len(pixels), count, kernel)
    weights = weights.astype(np.result_type(pixels, np.float32))
    rows = np.einsum("nt,nt...->n...", weights, pixels[indices])
    if pixels.dtype.kind == "u":
        rows = np.floor(rows + 0.5).clip(0, np.iinfo(pixels.dtype).max)
    return rows.astype(pixels.dtype, copy=False)
