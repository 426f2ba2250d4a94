"""ONNX to PaddleLite for ARM CPUs.

A .nb file names the kernels of one architecture, so the one tried here is its x86 twin.
"""

import numpy as np
from paddlelite import lite
from x2paddle.convert import onnx2paddle


def optimise(architecture: str, stem: str) -> None:
    optimiser = lite.Opt()
    optimiser.set_model_file("paddle/inference_model/model.pdmodel")
    optimiser.set_param_file("paddle/inference_model/model.pdiparams")
    optimiser.set_valid_places(architecture)
    optimiser.set_model_type("naive_buffer")
    optimiser.set_optimize_out(stem)
    optimiser.run()


onnx2paddle("model.onnx", "paddle", disable_feedback=True)  # or it reports each use to Baidu
optimise("arm", "model")
optimise("x86", "twin")

config = lite.MobileConfig()
config.set_model_from_file("twin.nb")
predictor = lite.create_paddle_predictor(config)
predictor.get_input(0).from_numpy(np.load("input.npy"))
predictor.run()
np.save("output.npy", predictor.get_output(0).numpy())
