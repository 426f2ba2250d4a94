"""`fastsr upscale` as a whole command, from the interpreter's start to its end."""

import statistics
from functools import partial

import numpy as np
import pytest
from PIL import Image

import fastsr
from python_tests.benchmarks.commands import measure, photograph
from python_tests.benchmarks.timing import THREADS, median_seconds, samples

upscale = partial(measure, "upscale")


def test_small_picture(table, model_file, tmp_path):
    Image.fromarray(photograph(128, 128)).save(source := tmp_path / "a.png")
    times = [upscale(source, model_file("reprfn-x4"), tmp_path / f"{n}.png")[0] for n in range(5)]
    table.limit("fastsr upscale, 128×128 at x4", statistics.median(times), "s", at_most=0.5)


def test_folder(table, model_file, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(100):
        Image.fromarray(photograph(640, 480, 6 * number)).save(folder / f"{number}.jpg", quality=90)
    up = fastsr.Upscaler(model_file("reprfn-x2"), "cpu", threads=THREADS)
    out = up(pixels := photograph(640, 480))
    before = samples(lambda: up(pixels, out), 1)
    seconds, _ = upscale(folder, model_file("reprfn-x2"), tmp_path / "out")
    alone = {"network alone": 100 * statistics.median(before + samples(lambda: up(pixels, out), 1))}
    table.slowdown("fastsr upscale, 100 JPEGs of 640×480 at x2", seconds, alone, at_most=1.2)


@pytest.mark.sweep
@pytest.mark.parametrize(("suffix", "channels"), [(".jpg", 3), (".png", 4)])
def test_12_megapixels(table, model_file, tmp_path, suffix, channels):
    pixels = photograph(4032, 3024)
    pixels = np.dstack([pixels, pixels[..., 0] * (pixels[..., 0] > 128)])[..., :channels]
    Image.fromarray(pixels).save(source := tmp_path / f"a{suffix}", compress_level=1)
    _, peak = upscale(source, model_file("reprfn-x4"), tmp_path / f"b{suffix}")
    label = f"fastsr upscale, 4032×3024×{channels} {suffix} at x4: memory beyond the pixels"
    table.limit(label, (peak - (1 + 16) * pixels.nbytes) / 1e6, "MB", at_most=400)


@pytest.mark.sweep
@pytest.mark.parametrize(("kind", "channels"), [("grey", 1), ("RGBA", 4)])
def test_other_channels(table, model_file, kind, channels):
    up = fastsr.Upscaler(model_file("reprfn-x4"), "cpu", threads=THREADS)
    rgb = photograph(640, 480)
    pixels = np.dstack([rgb, rgb[..., 0] * (rgb[..., 0] > 128)])[..., :channels]
    seconds, reference = median_seconds(lambda: up(pixels)), median_seconds(lambda: up(rgb))
    table.slowdown(f"Upscaler, {kind} 640×480 at x4", seconds, {"RGB": reference})
