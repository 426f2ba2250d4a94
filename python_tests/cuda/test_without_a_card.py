import subprocess
import sys

import numpy as np
import pytest

import fastsr
from fastsr.runtime import cuda


@pytest.fixture(scope="module")
def model():
    return fastsr.Compact(2, channels=4, depth=1).to_saved()


def assert_only_the_cpu_serves(model, reason):
    with pytest.raises(ValueError, match=reason):
        fastsr.Upscaler(model, "cuda")
    up = fastsr.Upscaler(model)
    assert up.device == "cpu"
    assert up(np.zeros((3, 3), np.uint8)).shape == (6, 6)


def test_a_build_without_cuda(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "_fastsr_cuda", None)
    assert_only_the_cpu_serves(model, "built without CUDA")


def test_a_cuda_build_without_a_usable_card(model):
    pytest.importorskip("_fastsr_cuda")
    if cuda.available():
        pytest.skip("there is a card")
    assert_only_the_cpu_serves(model, "no NVIDIA driver|CUDA is unavailable|compute capability")


def test_the_cpu_loads_neither_cuda_nor_torch(model, tmp_path):
    model.save(path := tmp_path / "model.safetensors")
    script = (
        "import sys, fastsr; fastsr.Upscaler(sys.argv[1], 'cpu');"
        "assert not {'_fastsr_cuda', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
