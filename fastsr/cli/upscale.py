"""fastsr upscale"""

import os
import signal
from contextlib import closing
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastsr.cli import options
from fastsr.cli.progress import Bar, say
from fastsr.media.formats import DEFAULT_QUALITY, FORMATS, NAMES, Format, format_named
from fastsr.media.size import Size

if TYPE_CHECKING:
    from fastsr.media.folders import Plan
    from fastsr.media.jobs import Job

_FORMATS = {suffix[1:]: format for format in FORMATS for suffix in format.suffixes}
_BAR = "{percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    help="A file or a folder.  [default: beside the input, as photo_x4.jpg]",
)
@options.model
@options.size
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(_FORMATS), case_sensitive=False),
    metavar="png|jpg|webp|tif|gif|avif",
    help="The results' format.  [default: that of each input]",
)
@click.option(
    "--quality",
    type=click.IntRange(1, 100),
    help="For JPEG, WebP and AVIF. At 100, the last two are lossless."
    f"  [default: {DEFAULT_QUALITY}; a lossless WebP or colour AVIF stays so]",
)
@click.option("--strip", is_flag=True, help="Leave out EXIF, XMP and comments.")
@options.overwrite
@click.option("--dry-run", is_flag=True, help="Say what would be written, and write nothing.")
@options.ensemble
@options.precision("exact")
@options.device
@options.threads
def command(
    inputs: tuple[Path, ...],
    output: str | None,
    model: str | None,
    size: Size,
    format_name: str | None,
    quality: int | None,
    strip: bool,
    overwrite: bool,
    dry_run: bool,
    **upscaler_options: Any,
) -> None:
    """Enlarge pictures, or whole folders of them.

    After an interruption, the same command carries on where it stopped.
    """
    from fastsr.media.folders import plan_file, plan_folders
    from fastsr.media.jobs import Planner, Settings
    from fastsr.runtime.upscaler import Upscaler

    format = _FORMATS[format_name] if format_name else None
    single_format = _format_of_output_file(inputs, output, format)
    settings = Settings(size, quality, strip, overwrite)
    planner = Planner(model, partial(Upscaler, **upscaler_options), settings)
    if output and single_format:
        plan = plan_file(inputs[0], Path(output), single_format, planner)
    else:
        plan = plan_folders(inputs, Path(output) if output else None, format, planner)

    for job in plan.jobs:
        for note in job.notes:
            say(f"{job.source}: {note}", err=True)
    if dry_run:
        for job in plan.jobs:
            say(_describe(job))
        _summarise(plan, f"{len(plan.jobs)} to write")
    else:
        _run(plan)
    if plan.failures:
        raise SystemExit(1)


def _format_of_output_file(
    inputs: tuple[Path, ...], output: str | None, format: Format | None
) -> Format | None:
    """None where `output` is a folder."""
    if output == "-":
        raise click.UsageError("pictures go to files, not to standard output")
    if not output or output.endswith(os.sep) or Path(output).is_dir():
        return None
    named = format_named(Path(output))
    if len(inputs) > 1 or inputs[0].is_dir():
        if named or Path(output).exists():
            raise click.UsageError(f"several pictures need a folder for -o, not the file {output}")
    elif Path(output).suffix and not named:
        raise click.UsageError(
            f"cannot write {output}: the formats are {NAMES}, and a new folder ends in {os.sep}"
        )
    if named and format not in (None, named):
        raise click.UsageError(f"--format disagrees with the extension of {output}")
    return named


def _run(plan: Plan) -> None:
    from fastsr.media.pipeline import DiskFull, run_jobs

    starts = list(accumulate((job.header.pixels for job in plan.jobs), initial=0))
    pixels_before = dict(zip((job.source for job in plan.jobs), starts, strict=False))
    bar, written = Bar(total=starts[-1], bar_format=_BAR, miniters=1), 0

    def progress(job: Job, share: float) -> None:
        bar.show(pixels_before[job.source] + int(share * job.header.pixels), starts[-1])

    try:
        with closing(bar), closing(run_jobs(plan.jobs, progress)) as outcomes:
            for job, failure in outcomes:
                if failure:
                    plan.failures.append((job.source, failure))
                    continue
                written += 1
                bar.say(_describe(job))
    except DiskFull:
        _summarise(plan, f"Stopped; the same command carries on. {written} written")
        raise
    except KeyboardInterrupt:
        _summarise(plan, f"Interrupted; the same command carries on. {written} written")
        # Python's own exit would wait for an encoder, which can take minutes.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    _summarise(plan, f"{written} written")


def _describe(job: Job) -> str:
    return f"{job.source} -> {job.target} ({job.size[0]}×{job.size[1]})"


def _summarise(plan: Plan, outcome: str) -> None:
    for source, cause in plan.failures:
        say(f"Error: {source}: {cause}", err=True)
    counts = {
        "already done": plan.already_done,
        "failed": len(plan.failures),
        "left alone (not pictures)": plan.not_pictures,
    }
    say(", ".join([outcome, *(f"{count} {what}" for what, count in counts.items() if count)]))
