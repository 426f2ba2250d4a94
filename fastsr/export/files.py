"""A model, written in the format that a file's suffix names and checked against the engine."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import _fastsr
from fastsr.export import trial
from fastsr.export.vendors import VENDORS, Conversion
from fastsr.runtime.model_file import SavedModel
from fastsr.runtime.staging import staged

SUFFIXES = (".safetensors", ".onnx", *VENDORS)
VENDOR_SIZE = (256, 256)


@dataclass(frozen=True)
class Check:
    """How an exported file fared against fastsr's exact result."""

    runtime: str
    size: tuple[int, int]
    """Width and height of the input."""
    any_size: bool
    largest_difference: float
    decibels: float
    off_npu: tuple[str, ...] | None


def export_model(
    model: SavedModel,
    path: str | os.PathLike[str],
    size: tuple[int, int] | None = None,
    python: str = sys.executable,
) -> Check | None:
    """Write `model` to `path`, unless the converted model gives another result.

    Args:
        size: the width and height that the file is fixed to. Without it ONNX takes any size, and
            the vendors' formats 256×256.
        python: the interpreter that has the vendor's converter.

    Returns:
        The check, or None for .safetensors, where nothing is converted.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"cannot tell the format of {path}: end it in {', '.join(SUFFIXES)}")
    if suffix == ".safetensors":
        if size is not None:
            raise ValueError("a .safetensors model takes every size, so give none")
        model.save(path)
        return None

    model.validate()  # or a wrong scale would go into the file's shapes and metadata
    any_size = size is None and suffix not in VENDORS
    size = size or ((model.min_size + 96, model.min_size + 63) if any_size else VENDOR_SIZE)
    x = trial.trial_input(model, *size)
    expected = trial.on_engine(model, _fastsr.available_threads())(x)
    if not np.isfinite(expected).all():
        raise ValueError(f"{path} was not written: the model's own result is not finite")
    with staged(path) as partial:
        conversion = _convert(model, suffix, x, any_size, python)
        decibels = trial.agreement(conversion.result, expected)
        if decibels < trial.LEAST_AGREEMENT:
            raise ValueError(
                f"{path} was not written: run by {conversion.runtime}, it agrees with the model "
                f"to {decibels:.1f} dB, and {trial.LEAST_AGREEMENT:.0f} are needed"
            )
        partial.write_bytes(conversion.content)
    difference = float(np.abs(conversion.result - expected).max())
    return Check(conversion.runtime, size, any_size, difference, decibels, conversion.off_npu)


def _convert(
    model: SavedModel, suffix: str, x: np.ndarray, any_size: bool, python: str
) -> Conversion:
    try:
        from fastsr.export.onnx import to_onnx

        content = to_onnx(model, None if any_size else x.shape).SerializeToString()
        if suffix in VENDORS:
            return VENDORS[suffix].convert(content, x, python)
        run = trial.on_onnx_runtime(content, _fastsr.available_threads())
    except ModuleNotFoundError as error:
        packages = "onnx" if suffix in VENDORS else "onnx onnxruntime"
        raise ImportError(f"{error}; run `pip install {packages}`") from error
    return Conversion(content, run(x), "ONNX Runtime")
