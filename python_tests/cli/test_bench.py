import re
from functools import partial

import numpy as np
import pytest

import _fastsr
from fastsr.evaluation import speed
from python_tests.command import run
from python_tests.models.samples import tiny


@pytest.fixture
def bench(tmp_path):
    tiny("reprfn").to_saved().save(path := tmp_path / "model.safetensors")
    return partial(run, "bench", "-m", path, "--seconds", 0)


def test_each_runner_gets_a_row_with_its_own_memory(bench):
    ballast = np.ones(400 * 10**6, np.uint8)
    output = bench("--size", "40x30", "--threads", "1").output
    assert f"kernels  {_fastsr.isa()}" in output
    rows = [re.split(" {2,}", line)[1:] for line in output.splitlines() if ".safetensors" in line]
    rows = {runner: cells for runner, *cells in rows}
    assert list(rows) == speed.runners()
    for milliseconds, rate, megabytes, *_ in rows.values():
        assert 1000 / float(rate) == pytest.approx(float(milliseconds), abs=0.01, rel=0.01)
        assert 10 < int(megabytes) < ballast.nbytes / 10**6
    assert 100 < float(rows["ONNX Runtime"][-1].removesuffix(" dB")) < 200


def test_without_onnx_runtime_it_says_how_to_get_it(bench, monkeypatch):
    monkeypatch.setattr(speed, "find_spec", lambda name: None)
    result = bench("--size", "16x16")
    assert result.exit_code == 0
    assert result.output.endswith("pip install onnx onnxruntime\n")


def test_a_size_under_the_models_smallest_is_refused(bench):
    result = bench("--size", "8x8")
    assert (result.exit_code, "too small" in result.output) == (1, True)


@pytest.mark.parametrize(
    ("cores", "description"),
    [
        (["0x41 0xd05"] * 4 + ["0x41 0xd0b"] * 4, "4 × Cortex-A55 + 4 × Cortex-A76"),
        (["0x48 0xd05"], "1 × ARM core 0x48:0xd05"),
    ],
)
def test_arm_cores_are_named(cores, description):
    entry = "model name\t: ARMv8 Processor\nCPU implementer\t: {}\nCPU part\t: {}\n\n"
    assert speed.describe_cpu("".join(entry.format(*core.split()) for core in cores)) == description
