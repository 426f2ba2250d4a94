"""Benchmark folders, read as pairs of a small input and the picture that it should become."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastsr.media.formats import is_picture
from fastsr.media.reading import read_header, read_picture
from fastsr.runtime.resampling import shrink


@dataclass(frozen=True)
class Pair:
    name: str
    small: np.ndarray
    target: np.ndarray


def read_pairs(hr: Path, lr: Path | None, scale: int, crop: int | None = None) -> Iterator[Pair]:
    """Without `lr`, inputs are made by MATLAB's bicubic. `crop` keeps a central square of `hr`."""
    targets = _pictures_in(hr)
    inputs = match_inputs(targets, lr, scale) if lr else {}
    for path in targets:
        whole = read_rgb(path)
        height, width = whole.shape[0] // scale, whole.shape[1] // scale
        if min(whole.shape[:2]) < (crop or scale):
            raise ValueError(f"{path} is {_size(whole)}, under {crop or scale} pixels a side")
        if not inputs:
            target = _centre(whole, crop) if crop else whole
            small = shrink(target, scale)
        else:
            small, target = read_rgb(inputs[path]), whole
            if small.shape[:2] != (height, width):
                raise ValueError(
                    f"{inputs[path]} is {_size(small)}, but {path} is {_size(whole)}, "
                    f"so at ×{scale} it should be {width}×{height}"
                )
            if crop:  # on the input's grid, so that the two stay aligned
                top, left = (height - crop // scale) // 2, (width - crop // scale) // 2
                small = _centre(small, crop // scale)
                target = whole[top * scale :, left * scale :]
        yield Pair(path.name, small, target[: len(small) * scale, : small.shape[1] * scale])


def read_rgb(path: Path) -> np.ndarray:
    """The first frame, upright, in 8-bit RGB. Alpha is dropped, as the papers' code does."""
    try:
        pixels = read_picture(path, read_header(path)).frames[0]
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from error
    if pixels.dtype == np.uint16:
        pixels = (pixels / 257).round().astype(np.uint8)
    return pixels[..., [0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]]


def _pictures_in(folder: Path) -> list[Path]:
    if not (paths := sorted(filter(is_picture, folder.iterdir()))):
        raise ValueError(f"there are no pictures in {folder} itself")
    return paths


def match_inputs(targets: list[Path], folder: Path, scale: int) -> dict[Path, Path]:
    """An input has its target's stem, alone or followed by the scale as in ``zebrax4.png``."""
    by_stem: dict[str, list[Path]] = {}
    for path in _pictures_in(folder):
        for stem in {path.stem, re.sub(rf"[_-]?[xX]{scale}$", "", path.stem)}:
            by_stem.setdefault(stem, []).append(path)
    for target in targets:
        if len(found := by_stem.get(target.stem, [])) != 1:
            raise ValueError(
                f"{folder} must hold one input for {target.name}, named {target.stem} or "
                f"{target.stem}x{scale}, but it holds {len(found)}"
            )
    return {target: by_stem[target.stem][0] for target in targets}


def _centre(pixels: np.ndarray, side: int) -> np.ndarray:
    top, left = (pixels.shape[0] - side) // 2, (pixels.shape[1] - side) // 2
    return pixels[top : top + side, left : left + side]


def _size(pixels: np.ndarray) -> str:
    return f"{pixels.shape[1]}×{pixels.shape[0]}"
