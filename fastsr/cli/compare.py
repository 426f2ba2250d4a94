"""fastsr compare"""

from pathlib import Path
from typing import Any

import click

from fastsr.cli import options


@click.command()
@click.argument("picture", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The sheet.  [default: beside the picture, as photo_compare.png]",
)
@click.option(
    "-m",
    "--model",
    "models",
    multiple=True,
    metavar="SOURCE",
    help="A model to show; repeat it for more.  [default: every bundled one]",
)
@click.option(
    "-s",
    "--scale",
    type=click.IntRange(1, 16),
    help="How much to enlarge the crop.  [default: the largest of the models' scales]",
)
@click.option(
    "--crop",
    type=click.IntRange(1, 512),
    default=96,
    show_default=True,
    help="The crop's side, in the picture's pixels.",
)
@click.option("--at", type=(int, int), metavar="X Y", help="The crop's centre.")
@options.overwrite
@options.precision("exact")
@options.device
@options.threads
def command(
    picture: Path,
    output: Path | None,
    models: tuple[str, ...],
    scale: int | None,
    crop: int,
    at: tuple[int, int] | None,
    overwrite: bool,
    **upscaler_options: Any,
) -> None:
    """Show one crop of a picture enlarged by Lanczos and by each model, on a labelled sheet."""
    from fastsr.media.formats import target_format
    from fastsr.media.jobs import check_target, naming
    from fastsr.media.reading import Picture, read_header, read_picture
    from fastsr.media.sheet import comparison, crop_box
    from fastsr.media.writing import write_picture
    from fastsr.runtime.catalogue import bundled_models
    from fastsr.runtime.staging import staged
    from fastsr.runtime.upscaler import Upscaler

    with naming(picture):
        header = read_header(picture)
        output = output or picture.with_name(f"{picture.stem}_compare.png")
        format = target_format(output)
        check_target(picture, output, overwrite)
        box = crop_box(header.width, header.height, crop, at)
        source = read_picture(picture, header)

    models = models or tuple(bundled_models())
    names = [Path(model).name or model for model in models]
    labels = names if len(set(names)) == len(names) else models
    upscalers = {
        click.format_filename(label): Upscaler(model, **upscaler_options)
        for label, model in zip(labels, models, strict=True)
    }
    scale = scale or max(upscaler.scale for upscaler in upscalers.values())
    sheet = comparison(source.frames[0], box, upscalers, scale)
    with staged(output) as path:
        size = sheet.shape[1], sheet.shape[0]
        write_picture(Picture(sheet[None], source.metadata), path, format, size, strip=True)
    click.echo(click.format_filename(output))
