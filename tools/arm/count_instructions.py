"""Counts the aarch64 instructions that one picture takes in fastsr, ONNX Runtime and ncnn.

Needs `pip install onnx onnxruntime pnnx` here, and `tools/arm/install onnxruntime ncnn` first.
"""

import os
import re
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
import pyvips

from fastsr.export import trial
from fastsr.export.onnx import to_onnx
from fastsr.runtime.model_file import SavedModel
from fastsr.runtime.sources import open_model

HERE = Path(__file__).resolve().parent
RUNNERS = [
    "fastsr fp32",
    "ncnn fp32 F6",
    "onnxruntime fp32",
    "fastsr fp16",
    "ncnn fp16 F4",
    "ncnn fp16 F6",
    "onnxruntime fp16",
]


def prepare(folder: Path, model: SavedModel, x: np.ndarray) -> None:
    from onnx import save, version_converter
    from onnxruntime.transformers.float16 import convert_float_to_float16

    np.save(folder / "input.npy", x)
    model.save(folder / "model.safetensors")
    save(proto := to_onnx(model, x.shape), folder / "fp32.onnx")
    # ONNX Runtime has its float16 kernels for later opsets only.
    later = version_converter.convert_version(proto, 19)
    save(convert_float_to_float16(later, keep_io_types=True), folder / "fp16.onnx")
    pnnx = Path(find_spec("pnnx").origin).with_name("pnnx")
    subprocess.run([pnnx, "fp32.onnx", "fp16=0"], cwd=folder, check=True, capture_output=True)
    plugin = ["cc", "-O2", "-shared", "-fPIC", HERE / "counter.c", "-o", folder / "counter.so"]
    subprocess.run(plugin, check=True)


def count(folder: Path, runner: str) -> int:
    run = subprocess.run(
        [HERE / "python", HERE / "counted_run.py", *runner.split()],
        cwd=folder,
        env=os.environ | {"QEMU_PLUGIN": str(folder / "counter.so"), "OMP_NUM_THREADS": "1"},
        stderr=subprocess.PIPE,
        text=True,
    )
    if run.returncode:
        raise click.ClickException(run.stderr)
    before, after = re.findall(r"^executed (\d+)", run.stderr, re.MULTILINE)
    return int(after) - int(before)


@click.command(help=__doc__)
@click.argument("source")
@click.argument("picture", type=click.Path(exists=True))
@click.option("--only", type=click.Choice(RUNNERS), multiple=True, default=RUNNERS)
def main(source: str, picture: str, only: list[str]) -> None:
    model = open_model(source)
    pixels = pyvips.Image.new_from_file(picture).colourspace("srgb").numpy()
    x = np.ascontiguousarray(pixels[..., :3].transpose(2, 0, 1)[None] / np.float32(255))
    expected = trial.on_onnx_runtime(to_onnx(model).SerializeToString(), threads=1)(x)
    with tempfile.TemporaryDirectory() as scratch:
        prepare(folder := Path(scratch), model, x)
        for runner in only:
            millions = count(folder, runner) / 1e6
            decibels = trial.agreement(np.load(folder / "output.npy"), expected)
            click.echo(f"{runner:<17} {millions:7.1f} M instructions {decibels:6.1f} dB")


if __name__ == "__main__":
    main()
