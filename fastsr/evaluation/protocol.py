"""The scoring protocol of the super-resolution papers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyvips

from fastsr.evaluation.benchmark import read_pairs
from fastsr.evaluation.metrics import SSIM_SIGMA, SSIM_WINDOW, luma, psnr, ssim


@dataclass(frozen=True)
class Score:
    name: str
    psnr: float
    ssim: float


@dataclass(frozen=True)
class Protocol:
    """How pictures are scored.

    Args:
        scale: the enlargement, and the width of the border that is not scored.
        hr: the folder of true pictures.
        lr: the folder of their inputs; by default MATLAB's bicubic makes them.
        crop: score only a central square of this side.
        jpeg: compress each input at this quality first.
        rgb: score the three channels rather than luma.
    """

    scale: int
    hr: Path
    lr: Path | None = None
    crop: int | None = None
    jpeg: int | None = None
    rgb: bool = False

    def scores(self, enlarge: Callable[[np.ndarray], np.ndarray]) -> Iterator[Score]:
        """`enlarge` takes and returns HWC RGB in uint8, as an `Upscaler` does."""
        inside = (slice(self.scale, -self.scale),) * 2
        for pair in read_pairs(Path(self.hr), self.lr and Path(self.lr), self.scale, self.crop):
            small = pair.small if self.jpeg is None else _compressed(pair.small, self.jpeg)
            result, target = enlarge(small)[inside], pair.target[inside]
            if not self.rgb:
                result, target = luma(result), luma(target)
            try:
                similarity = ssim(result, target)
            except ValueError as error:
                raise ValueError(f"{pair.name}, less its border: {error}") from error
            yield Score(pair.name, psnr(result, target), similarity)

    def __str__(self) -> str:
        steps = [
            self.crop and f"central {self.crop}×{self.crop}",
            f"input from {self.lr}" if self.lr else "input by MATLAB's antialiased bicubic",
            self.jpeg and f"JPEG of quality {self.jpeg}",
            "result rounded to 8 bits",
            "RGB" if self.rgb else "Y of BT.601, not rounded",
            f"{self.scale} px cropped on each side",
            f"SSIM with an {SSIM_WINDOW}-px Gaussian window, σ {SSIM_SIGMA}",
            "mean over pictures",
        ]
        return "; ".join(step for step in steps if step)


def _compressed(pixels: np.ndarray, quality: int) -> np.ndarray:
    """With 4:2:0 chroma at every quality, as libjpeg does by default."""
    image = pyvips.Image.new_from_array(pixels, interpretation="srgb")
    content = image.jpegsave_buffer(Q=quality, subsample_mode="on")
    return pyvips.Image.jpegload_buffer(content).numpy().reshape(pixels.shape)
