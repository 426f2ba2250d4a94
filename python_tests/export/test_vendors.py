"""The real converters, which .ci/export installs."""

import os
import re

import pytest
import torch

import fastsr
from python_tests.command import run

pytestmark = pytest.mark.skipif("FASTSR_CONVERTERS" not in os.environ, reason="run .ci/export")


@pytest.mark.parametrize("architecture", ["RepRFN", "PRCN"])
@pytest.mark.parametrize(("suffix", "least_decibels"), [(".rknn", 55), (".nb", 100)])
def test_export(architecture, suffix, least_decibels, tmp_path):
    torch.manual_seed(0)
    getattr(fastsr, architecture)().save_pretrained(tmp_path / "model")
    output = tmp_path / f"model{suffix}"
    options = ["-o", output, "--size", "64x48", "--python", os.environ["FASTSR_CONVERTERS"]]
    result = run("export", tmp_path / "model", *options)
    print(result.output)
    assert result.exit_code == 0
    assert float(re.search(r"([\d.]+) dB", result.output)[1]) > least_decibels
    if suffix == ".rknn":
        assert output.read_bytes().startswith(b"RKNN")
        layers = r"(Resize_\d+(, )?){4}" if architecture == "RepRFN" else "none"
        assert re.search(f"leave the NPU: {layers}$", result.output)
    else:
        assert output.stat().st_size > 10**6
