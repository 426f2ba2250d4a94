import os
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

from fastsr.export import trial
from fastsr.export.files import export_model
from fastsr.runtime.model_file import SavedModel
from python_tests.command import run, run_without_torch
from python_tests.models.samples import TINY, assert_same, batch_for, tiny


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source.safetensors"
    tiny("reprfn").to_saved().save(path)
    return path


def export(*arguments):
    return run("export", *arguments)


@pytest.mark.parametrize("name", TINY)
def test_onnx_gives_the_models_result_at_another_size(name, tmp_path):
    model = tiny(name)
    model.save_pretrained(tmp_path / "model")
    result = export(tmp_path / "model", "-o", tmp_path / "model.onnx")
    assert "checked with ONNX Runtime" in result.output
    x = batch_for(model)
    y = trial.on_onnx_runtime((tmp_path / "model.onnx").read_bytes(), threads=1)(x.numpy())
    assert_same(torch.from_numpy(y), model.layers(x))


def test_size_fixes_the_input(source, tmp_path):
    assert export(source, "-o", tmp_path / "fixed.ONNX", "--size", "20x16").exit_code == 0
    fixed = trial.on_onnx_runtime((tmp_path / "fixed.ONNX").read_bytes(), threads=1)
    assert fixed(np.zeros((1, 3, 16, 20), np.float32)).shape == (1, 3, 32, 40)
    with pytest.raises(Exception, match="invalid dimensions"):
        fixed(np.zeros((1, 3, 20, 16), np.float32))


def test_a_checkpoint_becomes_a_file_that_exports_without_torch(tmp_path):
    torch.save(tiny("reprfn").state_dict(), tmp_path / "theirs.pth")
    assert export(tmp_path / "theirs.pth", "-o", tmp_path / "ours.safetensors").exit_code == 0
    assert SavedModel.read(tmp_path / "ours.safetensors").architecture == "RepRFN"
    run_without_torch("export", tmp_path / "ours.safetensors", "-o", tmp_path / "ours.onnx")
    assert (tmp_path / "ours.onnx").exists()


@pytest.mark.parametrize("fault", [lambda y: y + 0.01, lambda y: y * np.nan, lambda y: y[..., 1:]])
def test_a_wrong_conversion_leaves_the_old_file(source, tmp_path, monkeypatch, fault):
    real = trial.on_onnx_runtime
    monkeypatch.setattr(trial, "on_onnx_runtime", lambda *a: lambda x: fault(real(*a)(x)))
    output = tmp_path / "model.onnx"
    output.write_text("old")
    result = export(source, "-o", output, "--overwrite")
    assert (result.exit_code, output.read_text()) == (1, "old")
    assert "was not written" in result.output
    assert set(tmp_path.iterdir()) == {source, output}


def test_files_are_replaced_only_on_request_and_the_source_never(source, tmp_path):
    output = tmp_path / "copy.safetensors"
    output.write_text("old")
    assert (export(source, "-o", output).exit_code, output.read_text()) == (1, "old")
    assert export(source, "-o", output, "--overwrite").exit_code == 0
    assert output.read_bytes() == source.read_bytes()
    assert export(source, "-o", source, "--overwrite").exit_code == 2


@pytest.mark.parametrize("source", ["{}", "~/model.safetensors"])
def test_the_source_is_kept_however_it_is_named(source, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    theirs = tmp_path / "model.safetensors"
    theirs.write_bytes(branches := safetensors.torch.save(tiny("reprfn").state_dict()))
    result = export(source.format(tmp_path), "-o", theirs, "--overwrite")
    assert (result.exit_code, theirs.read_bytes()) == (2, branches)


def test_file_names_need_not_be_utf8(tmp_path):
    theirs = tmp_path / os.fsdecode("modèle.pth".encode("latin-1"))
    with theirs.open("wb") as file:
        torch.save(tiny("compact").state_dict(), file)
    assert export(theirs, "-o", theirs.with_suffix(".onnx")).exit_code == 0


def test_a_model_that_is_itself_at_fault_is_named_as_the_cause(tmp_path):
    edited, overflowing = tiny("reprfn"), tiny("compact")
    edited.upsampler = torch.nn.Sequential(torch.nn.Conv2d(8, 27, 1), torch.nn.PixelShuffle(3))
    with pytest.raises(ValueError, match="its scale is 2"):
        export_model(edited.to_saved(), tmp_path / "model.onnx")
    for parameter in overflowing.parameters():
        parameter.data *= 1e12
    with pytest.raises(ValueError, match="own result is not finite"):
        export_model(overflowing.to_saved(), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_converter_that_is_killed_is_reported_as_such(source, tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho building\nkill -KILL $$\n")
    python.chmod(0o755)
    result = export(source, "-o", tmp_path / "model.rknn", "--size", "16x16", "--python", python)
    assert result.exit_code == 1
    assert result.output.endswith("want of memory. Its log ends:\nbuilding\n")


@pytest.mark.parametrize(
    ("name", "options", "status", "message"),
    [
        ("model.tflite", [], 2, ".safetensors, .onnx, .rknn, .nb"),
        ("model.onnx", ["--size", "8x8"], 1, "15 px a side"),
        ("model.rknn", ["--size", "99999x64"], 1, "2048 px a side"),
        ("model.safetensors", ["--size", "32x32"], 1, "takes every size"),
        ("model.rknn", [], 1, "pip install rknn-toolkit2"),
        ("model.nb", [], 1, "pip install paddlelite"),
        ("model.nb", ["--python", "absent/python"], 1, "not a Python interpreter"),
    ],
)
def test_refusals_name_the_cause(source, tmp_path, name, options, status, message):
    result = export(source, "-o", tmp_path / name, *options)
    assert (result.exit_code, list(tmp_path.iterdir())) == (status, [source])
    assert message in result.output


def test_missing_onnx_gets_the_install_command(source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnx onnxruntime" in export(source, "-o", tmp_path / "model.onnx").output
