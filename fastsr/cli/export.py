import sys
from pathlib import Path

import click

from fastsr.cli import options


@click.command("export")
@click.argument("source")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="Ends in .safetensors, .onnx, .rknn (RK3588's NPU) or .nb (PaddleLite).",
)
@options.input_size("Fix the input's size.  [default: any for .onnx, 256x256 for .rknn and .nb]")
@click.option(
    "--python",
    default=sys.executable,
    metavar="PATH",
    help="The Python that has the converter for .rknn or .nb.  [default: this one]",
)
@options.overwrite
def command(
    source: str, output: Path, size: tuple[int, int] | None, python: str, overwrite: bool
) -> None:
    """Write a model for fastsr without torch, or for another runtime.

    SOURCE is a name from `fastsr models`, a checkpoint, a folder or a Hugging Face id. A converted
    model is run once, and written only if its result is fastsr's.
    """
    from fastsr.export.files import SUFFIXES, export_model
    from fastsr.runtime.sources import locate, open_model

    if output.suffix.lower() not in SUFFIXES:
        raise click.BadParameter(f"end it in {', '.join(SUFFIXES)}", param_hint="--output")
    original = locate(source)
    if output.exists() and output.samefile(original):
        raise click.BadParameter("it is the source itself", param_hint="--output")
    if output.exists() and not overwrite:
        raise FileExistsError(f"{output} exists; add --overwrite to replace it")

    model = open_model(original)
    check = export_model(model, output, size, python)
    click.echo(f"wrote {click.format_filename(output)}: {model.architecture} x{model.scale}")
    if check is None:
        return
    tried = "×".join(map(str, check.size))
    sizes = f"any size from {model.min_size}×{model.min_size}" if check.any_size else tried
    colour = "RGB in [0, 1]" if model.colour == "rgb" else "BT.601 studio-range luma / 255"
    click.echo(f"input: float32 NCHW, {colour}, {sizes}")
    click.echo(
        f"checked with {check.runtime} at {tried}: "
        f"largest difference {check.largest_difference:.1e}, {check.decibels:.1f} dB"
    )
    if check.off_npu is not None:
        click.echo(f"layers that leave the NPU: {', '.join(check.off_npu) or 'none'}")
