"""Training pictures, decoded once into a mapped file: a set larger than memory is paged in a patch
at a time, and the processes of a machine share one copy."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fastsr.evaluation.benchmark import read_rgb
from fastsr.runtime.model_file import listed
from fastsr.training.layout import Files
from fastsr.training.processes import Processes
from fastsr.training.recipes import Recipe

Shapes = list[list[tuple[int, ...]]]
"""For each picture, the shape of its target and, where it has one, of its input."""


@dataclass(frozen=True)
class Picture:
    """HWC uint8 RGB."""

    target: np.ndarray
    input: np.ndarray | None = None


def load_pictures(
    files: Sequence[Files], recipe: Recipe, scratch: Path, processes: Processes
) -> tuple[list[Picture], int]:
    """Check and decode every file. Returns the pictures and a checksum of their pixels."""
    decodes = processes.local_rank == 0
    # One name for each machine, since machines may share the folder.
    path = scratch / f".pixels-{processes.rank - processes.local_rank}"
    try:
        results = processes.gather(lambda: _decode(files, recipe, path) if decodes else None)
        (shapes, checksum), *others = filter(None, results)
        if any(other != (shapes, checksum) for other in others):
            raise ValueError("the machines of this run hold different pictures")
        pixels = np.asarray(np.memmap(path, mode="r"))
        processes.gather(lambda: None)  # every process has mapped it
    finally:
        if decodes:
            path.unlink(missing_ok=True)
    pictures, end = [], 0
    for picture_shapes in shapes:
        parts = []
        for shape in picture_shapes:
            start, end = end, end + math.prod(shape)
            parts.append(pixels[start:end].reshape(shape))
        pictures.append(Picture(*parts))
    return pictures, checksum


def _decode(files: Sequence[Files], recipe: Recipe, path: Path) -> tuple[Shapes, int]:
    shapes, checksum, faults = [], 0, []
    with path.open("wb") as store:
        for entry in tqdm(files, "Checking", unit="picture", leave=False, disable=None):
            try:
                parts = _read(entry, recipe)
            except (ValueError, OSError) as error:
                faults.append(str(error))
                continue
            shapes.append([part.shape for part in parts])
            for part in parts:
                store.write(part.data)
                checksum = zlib.crc32(part.data, checksum)
    if faults:
        raise ValueError(f"some pictures cannot be used: {listed(sorted(set(faults)))}")
    return shapes, checksum


def _read(files: Files, recipe: Recipe) -> list[np.ndarray]:
    target = _rgb(files.target)
    height, width, _ = target.shape
    if min(height, width) < (side := max(recipe.patches)):
        raise ValueError(f"{files.target} is {width}×{height}, under the patch's {side}×{side}")
    if files.input is None:
        return [target]
    small = _rgb(files.input)
    if small.shape[:2] != (height // recipe.scale, width // recipe.scale):
        raise ValueError(
            f"{files.input} is {small.shape[1]}×{small.shape[0]}, "
            f"not 1/{recipe.scale} of its target's {width}×{height}"
        )
    return [target, small]


def _rgb(path: Path) -> np.ndarray:
    return np.ascontiguousarray(read_rgb(path))
