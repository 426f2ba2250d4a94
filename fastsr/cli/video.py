"""fastsr video"""

import math
import re
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import click

from fastsr.cli import options
from fastsr.cli.progress import Bar


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(r"([0-9]+:){0,2}[0-9]*\.?[0-9]+", text):
        raise click.BadParameter(f"{text!r} is neither seconds nor [HH:]MM:SS")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.BadParameter("expected NAME=VALUE")
    return dict(text.split("=", 1) for text in texts)


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """A service manager's stop finishes a live recording, as Ctrl-C does. Finishing waits for
    whoever reads the result, so a second signal ends the process outright."""
    numbers = signal.SIGINT, signal.SIGTERM

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    with ExitStack() as restore:
        for number in numbers:
            restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


@click.command("video")
@click.argument("source", metavar="INPUT")
@click.option(
    "-o", "--output", required=True, metavar="OUTPUT", help="A file, or - for standard output."
)
@options.model
@options.size
@options.precision("fast")
@click.option("--start", default="0", callback=_seconds, metavar="TIME", help="Skip to here.")
@click.option("--duration", callback=_seconds, metavar="TIME", help="Convert only this much.")
@click.option(
    "--format",
    metavar="NAME",
    help="mp4, mov, mkv, webm, ts or avi; uncompressed: y4m, nut or raw."
    "  [default: by the extension; y4m on standard output]",
)
@click.option("--encoder", metavar="NAME", help="Any that PyAV has.  [default: by the format]")
@click.option(
    "--quality",
    type=click.IntRange(1, 100),
    default=65,
    show_default=True,
    metavar="1-100",
    help="Higher is better and larger.",
)
@click.option("--pixel-format", metavar="NAME", help="Such as yuv444p, nv12 or rgb24.")
@click.option(
    "--encoder-option",
    "encoder_options",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="Such as crf=20, preset=slow or b=8M. May be repeated.",
)
@click.option(
    "--live/--no-live",
    default=None,
    help="Drop the frames that come too fast.  [default: for cameras, pipes and streams]",
)
@click.option("--input-format", metavar="NAME", help="FFmpeg's demuxer or camera driver.")
@click.option(
    "--input-option",
    "input_options",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="Such as video_size=640x360. May be repeated.",
)
@options.overwrite
@options.device
@options.threads
@options.ensemble
def command(
    source: str,
    output: str,
    encoder: str | None,
    quality: int,
    pixel_format: str | None,
    encoder_options: dict[str, str],
    **settings: Any,
) -> None:
    """Enlarge a video, by default twice.

    INPUT is a file, a URL, a camera such as /dev/video0, or - for standard input. Sound, subtitles,
    chapters and tags are kept. After an interruption, the same command carries on.
    """
    from fastsr.media.video import Encoding, upscale_video

    try:
        encoding = Encoding(encoder, quality, pixel_format, encoder_options)
    except ValueError as error:
        raise click.UsageError(str(error)) from error

    bar = Bar(unit="s", unit_scale=True, delay=0.5)

    def notify(message: str) -> None:
        bar.say(message, err=True)

    def progress(done: float, total: float) -> None:
        bar.show(done, max(total, done) if total < math.inf else None)

    with _stopping_on_signals(), closing(bar):
        outcome = upscale_video(
            source, output, encoding=encoding, notify=notify, progress=progress, **settings
        )
    dropped = f"; {outcome.dropped} stale frames dropped (--no-live keeps all)"
    notify(f"{outcome.resumed + outcome.frames} frames written{dropped if outcome.dropped else ''}")
    if outcome.faults:
        raise click.ClickException("; ".join([*outcome.faults, "converted as far as it goes"]))
