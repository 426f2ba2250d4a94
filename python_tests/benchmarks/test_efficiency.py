"""fastsr against the machine and against itself: the peak, a second thread, the command line."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from fastsr.evaluation.complexity import complexity
from fastsr.export.trial import on_onnx_runtime
from python_tests.benchmarks.jobs import EXACT, MODELS, ONE_THREAD, Job
from python_tests.benchmarks.race import Contender
from python_tests.benchmarks.timing import median_seconds

SIDE = 2048


def matrix_product(job):
    from onnx import parser

    matrix = f"float[{SIDE}, {SIDE}]"
    header = '<ir_version: 8, opset_import: ["" : 13]>'
    model = parser.parse_model(f"{header} square ({matrix} a) => ({matrix} b) {{b = MatMul(a, a)}}")
    run = on_onnx_runtime(model.SerializeToString(), job.threads)
    return partial(run, np.ones((SIDE, SIDE), np.float32))


def test_share_of_peak(table, track, model_file):
    """Past 100% is what direct convolution cannot reach."""
    job = Job(model_file("reprfn-x4"), 320, 180)
    product = Contender("ONNX Runtime", "onnxruntime", matrix_product)
    seconds = track.race(job, [product], turn=0.2)[product]
    if isinstance(seconds, str):
        pytest.skip(seconds)
    peak = 2 * SIDE**3 / seconds
    work = 2 * complexity(job.model, job.height, job.width).multiply_adds
    rate = work / track.race(job, [EXACT], turn=0.2)[EXACT]
    table.limit("a large float32 matrix product", peak / 1e9, "GFLOP/s")
    table.limit("reprfn-x4 320×180, counted as direct convolution", rate / 1e9, "GFLOP/s")
    table.limit("reprfn-x4 320×180, share of the matrix product's rate", 100 * rate / peak, "%")


@pytest.mark.sweep
@pytest.mark.parametrize("model", MODELS)
def test_two_threads(table, track, model_file, model):
    times = track.race(Job(model_file(model), 320, 180), [EXACT, ONE_THREAD], turn=0.1)
    table.speedup(f"{model} 320×180, 2 threads", times[EXACT], {"1 thread": times[ONE_THREAD]}, 1.8)


@pytest.mark.sweep
@pytest.mark.parametrize("model", MODELS)
def test_command(table, model_file, tmp_path, model):
    import pyvips

    pixels = Job(model_file("reprfn-x4"), 320, 180, as_bytes=True).picture(320, 180)
    pyvips.Image.new_from_array(pixels).write_to_file(source := tmp_path / "in.png")
    command = [sys.executable, "-m", "fastsr", "upscale", source, "-m", model_file(model)]
    run = partial(subprocess.run, [*command, "--overwrite"], check=True, capture_output=True)
    table.limit(f"{model} 320×180, fastsr upscale from PNG to PNG", median_seconds(run, 1), "s")
