"""Content that is not a photograph, and the bundled models that must cope with it.

Nothing here comes from fastsr.training: the screens, the error diffusion, the font and the noise
are all of other kinds than those that the models trained on.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

MODELS = ["reprfn-x2", "reprfn-x3", "reprfn-x4", "real-x2", "real-x4", "tiny-x2"]
SIDE = 72
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]
TONES = (ROWS + COLUMNS) / (2 * SIDE) + 0.15 * np.sin(ROWS / 7) * np.cos(COLUMNS / 5)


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
