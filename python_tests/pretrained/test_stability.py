"""The bundled photo models on content that is not a photograph."""

from functools import cache

import numpy as np
import pytest
import torch

import fastsr
from fastsr.evaluation.metrics import psnr
from fastsr.runtime.resampling import enlarge, shrink
from python_tests.pretrained.patterns import MODELS, PATTERNS

COLOURS = [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (0, 255, 0), (0, 0, 255)]
COLOURS += [(255, 255, 0), (255, 0, 255), (0, 255, 255), (17, 93, 201), (240, 228, 196)]


load = cache(fastsr.load)


def raw_result(name, pixels):
    x = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        return load(name)(x)[0].permute(1, 2, 0).numpy()


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("name", MODELS)
def test_patterns_stay_in_range_and_reduce_to_their_input(name, pattern):
    pixels, scale = PATTERNS[pattern], load(name).scale
    raw = raw_result(name, pixels)
    assert raw.min() >= -1 and raw.max() <= 2
    ours = psnr(shrink(np.rint(255 * raw.clip(0, 1)).astype(np.uint8), scale), pixels)
    bicubic = psnr(shrink(enlarge(pixels, scale), scale), pixels)
    assert ours >= bicubic - (3 if name.startswith("real") else 1)


@pytest.mark.parametrize("name", MODELS)
def test_flat_colours_stay_flat_up_to_the_border(name):
    for colour in COLOURS:
        raw = raw_result(name, np.full((40, 56, 3), colour, np.uint8))
        assert np.abs(np.rint(255 * raw.clip(0, 1)) - colour).max() <= 2, colour
