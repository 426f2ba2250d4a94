"""From a target to the input that a network learns to restore. Pictures are HWC uint8 RGB."""

import io
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from fastsr.runtime.resampling import shrink

_KERNELS = [
    Image.Resampling.BICUBIC,
    Image.Resampling.LANCZOS,
    Image.Resampling.LANCZOS,
    Image.Resampling.BILINEAR,
    Image.Resampling.BOX,
    Image.Resampling.HAMMING,
]
_JPEG_BLOCK = 16


def bicubic(target: np.ndarray, scale: int, rng: Generator) -> np.ndarray:
    return shrink(target, scale)


def realistic(target: np.ndarray, scale: int, rng: Generator) -> np.ndarray:
    """Blur, some resize kernel, noise and JPEG, each by chance. A fifth stay clean."""
    if rng.random() < 0.2:
        return shrink(target, scale)
    picture = Image.fromarray(target)
    if rng.random() < 0.2:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.1, 0.5) * scale))
    size = picture.width // scale, picture.height // scale
    pixels = np.asarray(picture.resize(size, _KERNELS[rng.integers(len(_KERNELS))]))
    if rng.random() < 0.25:
        noise = rng.normal(0, rng.uniform(0.5, 8), (*pixels.shape[:2], rng.choice([1, 3])))
        pixels = np.clip(np.rint(pixels + noise), 0, 255).astype(np.uint8)
    return _jpeg(pixels, rng) if rng.random() < 0.7 else pixels


def _jpeg(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    # Without the shift, a network could find the block grid by counting from the patch's corner.
    top, left = rng.integers(_JPEG_BLOCK, size=2).tolist()
    shifted = np.pad(pixels, ((top, 0), (left, 0), (0, 0)), "symmetric")
    file = io.BytesIO()
    chroma = "4:2:0" if rng.random() < 0.75 else "4:4:4"
    Image.fromarray(shifted).save(
        file, "JPEG", quality=int(rng.integers(35, 98)), subsampling=chroma
    )
    return np.asarray(Image.open(file))[top:, left:]


DEGRADATIONS: dict[str, Callable[[np.ndarray, int, Generator], np.ndarray]] = {
    "bicubic": bicubic,
    "realistic": realistic,
}
