"""ONNX to RKNN for the RK3588's NPU in float16, tried in Rockchip's simulator."""

import numpy as np
from rknn.api import RKNN


def require(status: int) -> None:
    if status != 0:
        raise SystemExit(1)  # the toolkit has printed why


toolkit = RKNN(verbose=True)  # only the verbose log says where each layer runs
require(toolkit.config(target_platform="rk3588"))
require(toolkit.load_onnx("model.onnx"))
require(toolkit.build(do_quantization=False))
require(toolkit.export_rknn("model.rknn"))
require(toolkit.init_runtime())
np.save("output.npy", toolkit.inference([np.load("input.npy")], data_format=["nchw"])[0])
