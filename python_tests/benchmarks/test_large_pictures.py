"""Memory stays bounded and the time per pixel stays flat, however large the picture."""

import re
from functools import cache
from pathlib import Path

import pytest

import fastsr
from python_tests.benchmarks.jobs import Job
from python_tests.benchmarks.race import new_process
from python_tests.benchmarks.timing import median_seconds, samples

STATUS = Path("/proc/self/status")


def enlarge(job):
    """Seconds, and the process's peak bytes beyond the input and output pixels."""
    upscaler = fastsr.Upscaler(job.model, "cpu", threads=job.threads)
    pixels = job.picture(job.width, job.height)
    if job.width * job.height < 1e6:
        seconds = median_seconds(lambda: upscaler(pixels))
    else:
        [seconds] = samples(lambda: upscaler(pixels), 0)
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", STATUS.read_text())[1])
    return seconds, peak - pixels.nbytes * (1 + upscaler.scale**2)


@cache
def in_a_fresh_process(path, width, height):
    with new_process() as process:
        return process.submit(enlarge, Job(path, width, height, as_bytes=True)).result()


@pytest.mark.skipif(not STATUS.exists(), reason="reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("model", "width", "height"),
    [
        ("reprfn-x4", 4032, 3024),
        ("reprfn-x4", 24000, 500),
        pytest.param("reprfn-x4", 500, 24000, marks=pytest.mark.sweep),
        pytest.param("span-x4", 4032, 3024, marks=pytest.mark.sweep),
    ],
)
def test_large_picture(table, model_file, model, width, height):
    usual, _ = in_a_fresh_process(model_file(model), 960, 540)
    seconds, memory = in_a_fresh_process(model_file(model), width, height)
    label = f"{model} {width}×{height}, Upscaler"
    at_the_usual_rate = {"at the rate of 960×540:": usual * width * height / (960 * 540)}
    table.slowdown(f"{label}: time per pixel", seconds, at_the_usual_rate, at_most=1.25)
    table.limit(f"{label}: memory beyond the pixels", memory / 1e6, "MB", at_most=400)
