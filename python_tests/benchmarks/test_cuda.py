"""The CUDA kernels against cuDNN and torch.compile: same weights, same card, same run."""

import statistics

import numpy as np
import pytest
import torch

import fastsr
from fastsr.runtime import cuda
from python_tests.benchmarks.timing import median_seconds
from python_tests.cuda.checks import error, fp32_precision

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and cuda.available()), reason="needs a GPU"
)

each_job = pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("reprfn-x4", (1, 3, 540, 960)),
        ("reprfn-x4", (1, 3, 256, 256)),
        ("prcn-x4", (64, 1, 32, 32)),
    ],
    ids=str,
)
LAYOUTS = {"NHWC": torch.channels_last, "NCHW": torch.contiguous_format}


@pytest.fixture(autouse=True)
def best_settings():
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    with torch.no_grad():
        yield
    torch.backends.cudnn.benchmark = before


def device_seconds(call, rounds=15, calls=10):
    """With calls back to back, so that a host which cannot keep the card busy counts too."""
    times = []
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3 / calls)
    return statistics.median(times[3:])


def graph_seconds(call):
    for _ in range(3):  # cuDNN tries its algorithms here.
        call()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        call()
    return device_seconds(graph.replay)


class Job:
    def __init__(self, path, shape, dtype, layout=torch.channels_last):
        self.model = fastsr.load(path).to("cuda", dtype).to(memory_format=layout)
        smooth = torch.nn.functional.interpolate(
            torch.rand(*shape[:2], 16, 16, generator=torch.Generator().manual_seed(0)),
            shape[2:],
            mode="bilinear",
        )
        self.x = smooth.to("cuda", dtype, memory_format=layout)
        self.label = f"{path.stem} {'×'.join(map(str, shape))} {str(dtype).removeprefix('torch.')}"
        self.check(self.layers())

    def check(self, theirs):
        tolerance = 1e-4 if self.x.dtype == torch.float32 else 2e-2
        assert error(self.ours(), theirs.cpu().double()) <= tolerance

    def ours(self):
        return self.model(self.x)

    def layers(self):
        return self.model.layers(self.x)


@each_job
@pytest.mark.parametrize(("dtype", "floor"), [(torch.float16, 2), (torch.float32, 1)], ids=str)
@fp32_precision("ieee")  # Not for torch.compile, which may read the older flag and then raises.
def test_against_cudnn(table, model_file, name, shape, dtype, floor):
    jobs = {kind: Job(model_file(name), shape, dtype, layout) for kind, layout in LAYOUTS.items()}
    peers = {f"cuDNN {kind}, graph": graph_seconds(job.layers) for kind, job in jobs.items()}
    for kind, job in jobs.items():
        table.speedup(f"{job.label} {kind}, graph", graph_seconds(job.ours), peers, at_least=floor)
    job = jobs["NCHW"]
    table.speedup(f"{job.label} NCHW, plain calls", device_seconds(job.ours), peers, at_least=floor)


@pytest.mark.parametrize("precision", ["fast", "exact"])
@pytest.mark.parametrize(("width", "height"), [(960, 540), (4032, 3024)])
def test_upscaler(table, model_file, width, height, precision):
    up = fastsr.Upscaler(model_file("reprfn-x4"), "cuda", precision)
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    out = up(pixels)
    seconds = median_seconds(lambda: up(pixels, out))
    table.limit(f"Upscaler on CUDA {width}×{height} {precision}", seconds * 1e3, "ms")


@pytest.mark.sweep
@each_job
def test_against_torch_compile(table, model_file, name, shape):
    job = Job(model_file(name), shape, torch.float16)
    torch.compiler.reset()
    compiled = torch.compile(job.model.layers, mode="max-autotune", dynamic=False)
    job.check(compiled(job.x))
    peers = {"torch.compile max-autotune": device_seconds(lambda: compiled(job.x))}
    for kind, layout in LAYOUTS.items():
        seconds = graph_seconds(Job(model_file(name), shape, torch.float16, layout).ours)
        table.speedup(f"{job.label} {kind}, graph", seconds, peers, at_least=2)
