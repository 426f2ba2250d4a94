"""`fastsr upscale` as a whole command, from the interpreter's start to its end."""

import statistics
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from skimage.data import coffee

import fastsr
from python_tests.benchmarks.timing import THREADS, median_seconds, samples

# The child reads its own peak, as the figure that `wait4` gives includes the parent's.
COMMAND = """
import atexit, re
from fastsr.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def photograph(width, height, shift=0):
    """Repeated, not enlarged, so that the encoders meet real detail."""
    pixels = np.roll(coffee(), shift, 1)
    return np.pad(pixels, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def upscale(source, model, output):
    """Seconds and peak bytes."""
    options = ["-m", model, "-o", output, "--device", "cpu", "--threads", str(THREADS)]
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", COMMAND, "upscale", source, *options])
    return time.perf_counter() - start, int(printed.split()[-1]) * 1024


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
