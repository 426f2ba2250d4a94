"""One input through the engine and through ONNX Runtime, to compare them and to time them."""

import math
import os
from collections.abc import Callable

import numpy as np

from fastsr.runtime import resampling
from fastsr.runtime.engine import build_network, view
from fastsr.runtime.model_file import SavedModel

Runner = Callable[[np.ndarray], np.ndarray]
"""From a float32 NCHW input to the network's result."""

LONGEST_SIDE = 2048
"""Other runtimes hold whole layers in memory: gigabytes each, beyond this."""
LEAST_AGREEMENT = 50.0
"""In dB: what 16-bit arithmetic has to keep."""


def trial_input(model: SavedModel, width: int, height: int) -> np.ndarray:
    """Seeded, with a photograph's falling spectrum: some networks are chaotic on plain noise."""
    if min(width, height) < model.min_size:
        raise ValueError(
            f"{width}×{height} is too small: this model takes {model.min_size} px a side or more"
        )
    if max(width, height) > LONGEST_SIDE:
        raise ValueError(f"{width}×{height} is too large: the limit is {LONGEST_SIDE} px a side")
    random = np.random.default_rng(0)
    picture = np.full((height, width, model.graph.channels), 0.5, np.float32)
    for period in (2, 4, 8, 16):
        shape = (height // period + 1, width // period + 1, model.graph.channels)
        noise = random.random(shape, np.float32) - 0.5
        picture += period / 32 * resampling.enlarge(noise, period)[:height, :width]
    return np.ascontiguousarray(picture.clip(0, 1).transpose(2, 0, 1)[None])


def agreement(result: np.ndarray, expected: np.ndarray) -> float:
    """PSNR in dB. The peak is 1 unless `expected` goes beyond it; a broken result scores 0."""
    if result.shape != expected.shape or not np.isfinite(result).all():
        return 0.0
    error = np.mean(np.square(result - expected, dtype=np.float64))
    peak = max(1.0, float(np.abs(expected).max()))
    return 10 * math.log10(peak**2 / error) if error else math.inf


def on_engine(model: SavedModel, threads: int, fast: bool = False) -> Runner:
    network = build_network(model.graph, model.weights)

    def run(x: np.ndarray) -> np.ndarray:
        y = np.empty((len(x), *network.output_shape(*x.shape[2:])), np.float32)
        network.run(view(x), view(y), threads, fast)
        return y

    return run


def on_onnx_runtime(content: bytes, threads: int) -> Runner:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library starts
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]
