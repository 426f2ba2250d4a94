"""Batches of patches. Each patch depends only on the seed and its place in the run, so resuming,
loader processes and the number of devices change nothing."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from fastsr.evaluation.metrics import luma
from fastsr.runtime.resampling import enlarge, shrink
from fastsr.training import synthetic
from fastsr.training.degradations import DEGRADATIONS
from fastsr.training.pictures import Picture
from fastsr.training.processes import Processes
from fastsr.training.recipes import Recipe

Pair = tuple[np.ndarray, np.ndarray]
"""An input and its target, HWC from 0 to 255."""

_FINAL_PATCHES_FROM = 0.85
_MOST_CONTRAST = 1.7
_VALIDATION_SIDE = 384


class Batches(torch.utils.data.Dataset):
    """Item `step` is this process's share of that step's inputs and targets."""

    def __init__(
        self, recipe: Recipe, pictures: Sequence[Picture], colour: str, processes: Processes
    ) -> None:
        if recipe.batch % (count := processes.count):
            raise ValueError(f"a batch of {recipe.batch} does not divide among {count} processes")
        self.recipe, self.pictures, self.colour = recipe, pictures, colour
        self.share = range(processes.rank, recipe.batch, count)
        self.steps_per_epoch = math.ceil(len(pictures) * recipe.repeats / recipe.batch)
        self.steps = recipe.steps or recipe.epochs * self.steps_per_epoch

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        side = self.recipe.patches[step >= _FINAL_PATCHES_FROM * self.steps]
        pairs = [self._pair(step * self.recipe.batch + slot, side) for slot in self.share]
        inputs, targets = zip(*pairs, strict=True)
        return as_batch(inputs, self.colour), as_batch(targets, self.colour)

    def _pair(self, index: int, side: int) -> Pair:
        recipe, rng = self.recipe, np.random.default_rng([self.recipe.seed, 0, index])
        turn, place = divmod(index, len(self.pictures))
        picture = self.pictures[_order(recipe.seed, turn, len(self.pictures))[place]]
        kind = rng.random()
        drawn = 0 <= kind - recipe.patterns < recipe.drawings and picture.input is None
        patch = Picture(synthetic.drawing(side, rng)) if drawn else _cut(picture, side, recipe, rng)
        if patch.input is None and recipe.contrasted and rng.random() < recipe.contrasted:
            patch = Picture(_with_more_contrast(patch.target, rng))
        pair = _paired(patch, recipe, rng)
        if kind < recipe.patterns:
            pair = _with_faithful_target(synthetic.harsh_pattern(pair[0], rng), recipe.scale)
        return _augment(pair, recipe, rng)


def validation_pairs(recipe: Recipe, pictures: Sequence[Picture]) -> list[Pair]:
    """The middle of each picture, degraded the same way at every call."""
    rng, scale, pairs = np.random.default_rng(0), recipe.scale, []
    for picture in pictures:
        side = recipe.patch if recipe.centred else min(_VALIDATION_SIDE, *picture.target.shape[:2])
        side -= side % scale
        pairs.append(_paired(_window(picture, _middle(picture, side), side, scale), recipe, rng))
    return pairs


def as_batch(pictures: Sequence[np.ndarray], colour: str) -> Tensor:
    """NCHW in [0, 1], stored channels-last."""
    pixels = np.stack(pictures)
    if colour == "luma":
        pixels = luma(pixels)[..., None]
    return torch.from_numpy(np.divide(pixels, 255, dtype=np.float32, order="C")).permute(0, 3, 1, 2)


@lru_cache(2)
def _order(seed: int, turn: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 1, turn]).permutation(count)


def _middle(picture: Picture, side: int) -> np.ndarray:
    return (np.array(picture.target.shape[:2]) - side) // 2


def _cut(picture: Picture, side: int, recipe: Recipe, rng: Generator) -> Picture:
    if recipe.centred:
        middle = _middle(picture, side)
        stray = np.minimum(middle, recipe.jitter)
        return _window(picture, middle + rng.integers(-stray, stray + 1), side, recipe.scale)
    if picture.input is None and recipe.tilted and rng.random() < recipe.tilted:
        angle = rng.uniform(0, math.pi / 2)
        around = math.ceil(side * (math.cos(angle) + math.sin(angle)))
        if around <= min(picture.target.shape[:2]):
            return Picture(_tilt(_anywhere(picture, around, recipe, rng).target, angle, side))
    return _anywhere(picture, side, recipe, rng)


def _anywhere(picture: Picture, side: int, recipe: Recipe, rng: Generator) -> Picture:
    size, reach = np.array(picture.target.shape[:2]), side
    if picture.input is None and rng.random() < recipe.zoomed:
        reach = min(int(side * rng.uniform(1, recipe.largest_zoom)), *size)
    corners = rng.integers(size - reach + 1, size=(recipe.candidates, 2))
    corner = max(corners, key=lambda corner: _detail(_square(picture.target, corner, reach)))
    if reach == side:
        return _window(picture, corner, side, recipe.scale)
    wide = Image.fromarray(_square(picture.target, corner, reach))
    return Picture(np.asarray(wide.resize((side, side), Image.Resampling.LANCZOS)))


def _tilt(pixels: np.ndarray, angle: float, side: int) -> np.ndarray:
    """The square of `side` in the middle, at `angle`."""
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    matrix = np.column_stack([turn, len(pixels) / 2 - turn.sum(1) * side / 2])
    tilted = Image.fromarray(pixels).transform(
        (side, side), Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BICUBIC
    )
    return np.asarray(tilted)


def _window(picture: Picture, corner: np.ndarray, side: int, scale: int) -> Picture:
    if picture.input is None:
        return Picture(_square(picture.target, corner, side))
    corner = corner // scale
    return Picture(
        _square(picture.target, corner * scale, side), _square(picture.input, corner, side // scale)
    )


def _square(pixels: np.ndarray, corner: np.ndarray, side: int) -> np.ndarray:
    return pixels[corner[0] : corner[0] + side, corner[1] : corner[1] + side]


def _detail(patch: np.ndarray) -> float:
    green = patch[::3, ::3, 1].astype(np.float32)
    return float(np.square(green[1:, 1:] - green[:-1, :-1]).sum())


def _with_more_contrast(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    mean, gain = pixels[::4, ::4].mean((0, 1), np.float32), rng.uniform(1, _MOST_CONTRAST)
    return np.rint((pixels - mean) * gain + mean).clip(0, 255).astype(np.uint8)


def _paired(patch: Picture, recipe: Recipe, rng: Generator) -> Pair:
    if patch.input is not None:
        return patch.input, patch.target
    return DEGRADATIONS[recipe.degradation](patch.target, recipe.scale, rng), patch.target


def _with_faithful_target(pattern: np.ndarray, scale: int) -> Pair:
    """No original exists, so the target is bicubic, corrected once to reduce back to its input."""
    exact = pattern.astype(np.float32)
    target = enlarge(2 * exact - shrink(enlarge(exact, scale), scale), scale)
    return pattern, np.rint(target.clip(0, 255)).astype(np.uint8)


def _augment(pair: Pair, recipe: Recipe, rng: Generator) -> Pair:
    mirror = rng.choice([1, -1])
    quarter_turns = int(rng.integers(4)) if recipe.flips == "all" else 0
    channels = rng.permutation(3) if rng.random() < recipe.recoloured else slice(None)
    small, large = (np.rot90(part[:, ::mirror], quarter_turns)[..., channels] for part in pair)
    return small, large
