"""Training on a GPU, where steps are replayed from CUDA graphs."""

import pytest
import torch

import fastsr
from fastsr.training.replay import Replay
from python_tests.cuda.checks import fp32_precision
from python_tests.training.small import small, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", ["reprfn-x4", "paper-reprfn-x4", "gpu-prcn-x4"])
@fp32_precision("ieee")
def test_replayed_steps_learn_what_plain_ones_do(name, photos, tmp_path, monkeypatch):
    recipe = small(name, steps=40, precision="float32")
    start = weights(fastsr.train(recipe, photos, tmp_path / "start", steps=1, workers=0))
    replayed = weights(fastsr.train(recipe, photos, tmp_path / "replayed", workers=0))
    monkeypatch.setattr(Replay, "__call__", lambda _, function, *arguments: function(*arguments))
    plain = weights(fastsr.train(recipe, photos, tmp_path / "plain", workers=0))
    assert (replayed - plain).norm() < 0.1 * (plain - start).norm()
