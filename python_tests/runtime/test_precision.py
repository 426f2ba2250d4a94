"""What `precision="fast"` promises with real weights."""

from functools import cache

import numpy as np
import pytest

import fastsr
from fastsr.evaluation.benchmark import read_rgb
from fastsr.evaluation.metrics import luma, psnr
from python_tests.pretrained.patterns import MODELS, PATTERNS

AUTHORS = "weights/reprfn_ntire_x4.pth"


@cache
def upscalers(source):
    return [fastsr.Upscaler(source, "cpu", precision) for precision in ("exact", "fast")]


def exact_and_fast(source, pixels):
    return [255 * up(pixels.astype(np.float32) / 255) for up in upscalers(source)]


@pytest.mark.parametrize("name", [*MODELS, "prcn-x4"])
def test_bundled_models_keep_50_db_on_patterns(name):
    assert min(psnr(*exact_and_fast(name, pixels)) for pixels in PATTERNS.values()) >= 50


@pytest.mark.parametrize("benchmark_set", ["Set5", "Set14"])
def test_photographs_lose_at_most_a_fiftieth_of_a_decibel(data, benchmark_set):
    folder, losses = data / "benchmarks" / benchmark_set, []
    for path in (folder / "HR").iterdir():
        small = read_rgb(folder / f"LR_bicubic/X4/{path.stem}x4.png")
        exact, fast = exact_and_fast(data / AUTHORS, small)
        truth = luma(read_rgb(path)[: exact.shape[0], : exact.shape[1]])
        assert psnr(fast, exact) >= 50
        losses.append(psnr(luma(exact.round()), truth) - psnr(luma(fast.round()), truth))
    assert np.mean(losses) <= 0.02


def test_exploding_activations_on_dither_spare_the_photograph_beside_it(data):
    pixels = read_rgb(data / "benchmarks/Set14/HR/zebra.png")[:144, :576].copy()
    pixels[:, :288] = np.tile(PATTERNS["atkinson"], (2, 4, 1))
    exact, fast = exact_and_fast(data / AUTHORS, pixels)
    far = 4 * (288 + 140)
    assert np.isfinite(fast).all()
    assert psnr(fast[:, far:], exact[:, far:]) >= 50
