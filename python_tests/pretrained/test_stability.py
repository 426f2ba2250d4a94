"""The bundled photo models on content that is not a photograph.

Nothing here comes from fastsr.training: the screens, the error diffusion, the font and the noise
are all of other kinds than those that the models trained on.
"""

from functools import cache

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

import fastsr
from fastsr.evaluation.metrics import psnr
from fastsr.runtime.resampling import enlarge, shrink

MODELS = ["reprfn-x2", "reprfn-x3", "reprfn-x4", "real-x2", "real-x4", "tiny-x2"]
SIDE = 72
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]
TONES = (ROWS + COLUMNS) / (2 * SIDE) + 0.15 * np.sin(ROWS / 7) * np.cos(COLUMNS / 5)
COLOURS = [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (0, 255, 0), (0, 0, 255)]
COLOURS += [(255, 255, 0), (255, 0, 255), (0, 255, 255), (17, 93, 201), (240, 228, 196)]


def bayer():
    screen = np.zeros((1, 1))
    for _ in range(3):
        screen = np.block([[4 * screen, 4 * screen + 2], [4 * screen + 3, 4 * screen + 1]])
    return (screen[ROWS % 8, COLUMNS % 8] + 0.5) / 64 < TONES


def atkinson():
    tones, dots = np.pad(TONES, (0, 2)), np.zeros((SIDE, SIDE), bool)
    for y, x in np.ndindex(SIDE, SIDE):
        dots[y, x] = tones[y, x] > 0.5
        for down, right in (0, 1), (0, 2), (1, -1), (1, 0), (1, 1), (2, 0):
            tones[y + down, x + right] += (tones[y, x] - dots[y, x]) / 8
    return dots


def bitmap_text():
    page = Image.new("1", (SIDE, SIDE), 1)
    words = "Quick brown\nfox 0123456\njumps [over]\nTHE LAZY DOG\nif (a != b)\n#include <x>"
    ImageDraw.Draw(page).text((1, 0), words, 0, ImageFont.load_default_imagefont(), spacing=1)
    return np.asarray(page)


def painted(mask, off=(0, 0, 0), on=(255, 255, 255)):
    return np.where(mask[..., None], on, off).astype(np.uint8)


def checkerboard(cell):
    return (ROWS // cell + COLUMNS // cell) % 2 == 1


NOISE = np.random.default_rng(5).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
PATTERNS = {
    "bayer": painted(bayer()),
    "atkinson": painted(atkinson()),
    "halftone": painted(np.cos(ROWS + COLUMNS) * np.cos(ROWS - COLUMNS) < 2 * TONES - 1),
    "text": painted(bitmap_text()),
    "terminal": painted(bitmap_text(), (40, 255, 60), (10, 10, 30)),
    **{f"checkerboard {cell}": painted(checkerboard(cell)) for cell in (1, 2, 3, 8)},
    "coloured checkerboard": painted(checkerboard(1), (255, 0, 0), (0, 0, 255)),
    "stripes": painted(COLUMNS % 2 == 0),
    "uniform noise": NOISE,
    "binary noise": painted(NOISE[..., 0] > 127),
    "salt": painted(NOISE[..., 1] > 247),
}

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
