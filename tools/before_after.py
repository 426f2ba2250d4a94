"""Make the README's pictures, docs/sample.jpg and docs/before-after.jpg. Needs scikit-image.

The photograph is NASA's portrait of Eileen Collins, which is in the public domain.
"""

from pathlib import Path

import click
from skimage.data import astronaut

from fastsr import Upscaler
from fastsr.media.reading import read_header, read_picture
from fastsr.media.sheet import comparison
from fastsr.media.writing import as_image
from fastsr.runtime import resampling

DOCS = Path(__file__).parents[1] / "docs"


@click.command(help=__doc__)
@click.option("-m", "--model", default="real-x4", show_default=True, help="An x4 model.")
def main(model: str) -> None:
    sample = DOCS / "sample.jpg"
    as_image(resampling.shrink(astronaut(), 4)).jpegsave(sample, Q=95, keep="none")
    pixels = read_picture(sample, read_header(sample)).frames[0]
    sheet = comparison(pixels, (8, 0, 108, 108), {f"fastsr {model}": Upscaler(model)}, scale=4)
    as_image(sheet).jpegsave(DOCS / "before-after.jpg", Q=88, optimize_coding=True, keep="none")


if __name__ == "__main__":
    main()
