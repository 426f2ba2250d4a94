"""The emulated half of count_instructions.py: one runner, on one thread, in the current folder."""

import os
import sys
from pathlib import Path

import numpy as np

from fastsr.export import trial
from fastsr.runtime.model_file import SavedModel


def on_ncnn(half: bool, winograd: str) -> trial.Runner:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.opt.use_winograd63_convolution = winograd == "F6"
    net.opt.use_winograd43_convolution = winograd in ("F6", "F4")
    net.load_param("fp32.ncnn.param")
    net.load_model("fp32.ncnn.bin")

    def run(x: np.ndarray) -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(x[0]))
            return np.array(extractor.extract("out0")[1])[None]

    return run


def prepare(runtime: str, precision: str, *options: str) -> trial.Runner:
    if runtime == "ncnn":
        return on_ncnn(precision == "fp16", *options)
    if runtime == "onnxruntime":
        return trial.on_onnx_runtime(Path(f"{precision}.onnx").read_bytes(), threads=1)
    return trial.on_engine(SavedModel.read("model.safetensors"), 1, fast=precision == "fp16")


run = prepare(*sys.argv[1:])
x = np.load("input.npy")
run(x)  # packing weights and growing memory pools belong to the start-up
os.getsid(0)  # counter.c prints its count at this system call
y = run(x)
os.getsid(0)
np.save("output.npy", y)
