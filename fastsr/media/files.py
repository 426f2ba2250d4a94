"""The command line's file-to-file job, as one call."""

import warnings
from functools import partial
from os import PathLike
from pathlib import Path

from fastsr.media.folders import beside
from fastsr.media.formats import target_format
from fastsr.media.jobs import Planner, Settings, naming
from fastsr.media.size import Size
from fastsr.runtime.staging import Drafts
from fastsr.runtime.upscaler import ModelSource, Progress, Upscaler


def upscale_file(
    src: str | PathLike[str],
    dst: str | PathLike[str] | None = None,
    model: ModelSource | None = None,
    *,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    quality: int | None = None,
    strip: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "exact",
    threads: int | None = None,
    ensemble: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Enlarge the picture `src` into `dst`, whose extension gives the format, and return its path.

    Without `dst` the result goes beside the source, and without `model` the bundled one for the
    scale is used. The other arguments are those of ``fastsr upscale`` and of `Upscaler`. What the
    format cannot hold of the picture, such as transparency in a JPEG, is named in a warning.
    """
    settings = Settings(Size(scale, width, height), quality, strip, overwrite)
    make = partial(Upscaler, device=device, precision=precision, threads=threads, ensemble=ensemble)
    planner = Planner(model, make, settings)
    source = Path(src)
    target = beside(source, planner.tag) if dst is None else Path(dst)
    format = None if dst is None else target_format(target)
    with naming(source):
        job = planner.job(source, target, format)
        if not job.is_done():
            job.check()
            for note in job.notes:
                warnings.warn(f"{source}: {note}", stacklevel=2)
            job.write(job.enlarge(job.read(), progress), Drafts())
    return target
