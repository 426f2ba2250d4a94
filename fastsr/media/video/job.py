"""One video, from its source to its result."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av

from fastsr.media.records import digest, model_digest
from fastsr.media.size import Size
from fastsr.media.video.containers import container_for
from fastsr.media.video.encoders import Encoder, Encoding
from fastsr.media.video.frames import Notify
from fastsr.media.video.handover import in_background
from fastsr.media.video.journal import journal_for
from fastsr.media.video.packing import Packer
from fastsr.media.video.pipeline import Pipeline, Progress
from fastsr.media.video.reader import Reader
from fastsr.media.video.sources import Source
from fastsr.media.video.writer import Writer, open_output
from fastsr.media.waiting import result_of
from fastsr.runtime.catalogue import default_model
from fastsr.runtime.staging import staged
from fastsr.runtime.upscaler import ModelSource, Upscaler

DEFAULT_SCALE = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    frames: int
    """How many this run enlarged."""
    resumed: int
    """How many an interrupted run had finished."""
    dropped: int
    """How many a live source delivered too fast."""
    faults: list[str]
    """Why the result is incomplete: the source ends early or is damaged."""


def upscale_video(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    model: ModelSource | None = None,
    *,
    size: Size | None = None,
    start: float = 0,
    duration: float | None = None,
    encoding: Encoding | None = None,
    format: str | None = None,
    live: bool | None = None,
    input_format: str | None = None,
    input_options: Mapping[str, str] | None = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "fast",
    threads: int | None = None,
    ensemble: bool = False,
    notify: Notify = _log.warning,
    progress: Progress | None = None,
) -> Outcome:
    """Enlarge a video, with its sound, subtitles, chapters and tags.

    Args:
        source: a file, a URL, a camera, or "-" for standard input.
        target: a file, a named pipe, or "-" for standard output.
        model: by default, the bundled one for `size`; without a size either, that for x2.
        start: seconds to skip.
        duration: seconds to convert.
        format: the container, where the target's extension does not name it.
        live: drop the frames that the network cannot keep up with. By default, for all but files.
        input_format: FFmpeg's name for a demuxer or a camera driver, with `input_options`.
        notify: told once of each thing that is converted, changed or left out.
        progress: gets the seconds done and their total, which is infinite if unknown.
    """
    if not (0 <= start < math.inf and (duration is None or duration > 0)):
        raise ValueError("the start must not be negative, and the duration must be positive")
    notify = cache(notify)
    origin = Source.named(os.fspath(source), input_format, input_options or {})
    target = os.fspath(target)
    is_pipe = _check_target(target, origin, overwrite)
    container = container_for(target, format)
    size, encoding = size or Size(), encoding or Encoding()
    constant_rate = encoding.needs_constant_rate(container)

    with _explaining(f"cannot read {origin.name}"):
        reader = result_of(
            in_background(lambda: Reader(origin, start, duration, live, constant_rate, notify))
        )
    name = "standard output" if target == "-" else target
    with _explaining(f"cannot convert {origin.name} to {name}"), ExitStack() as stack:
        stack.callback(reader.close)
        look = reader.look
        model = model or default_model(size.factor(look.width, look.height, DEFAULT_SCALE))
        upscaler = Upscaler(model, device, precision, threads, ensemble)
        wanted = size.of(look.width, look.height, upscaler.scale)
        encoder = Encoder.choose(encoding, container, look, wanted, reader.live, notify)
        enlarged = look.width * upscaler.scale, look.height * upscaler.scale
        packer = Packer(enlarged, wanted, encoder.look, encoder.pixel_format)
        journal, path = None, Path(target)
        path.parent.mkdir(parents=True, exist_ok=True)
        streaming = is_pipe or reader.live
        if not streaming:
            path = path.resolve()  # a link is written through, not replaced
            if reader.is_recording and not encoder.is_raw:
                job = _job_digest(reader, upscaler, encoder, wanted)
                journal = stack.enter_context(
                    journal_for(path, job, encoder.look.time_base, notify)
                )
                reader.skip_to(journal.finished)
            path = stack.enter_context(staged(path))
        address = "pipe:1" if target == "-" else f"file:{path}"
        output = stack.enter_context(open_output(address, container, streaming))
        writer = Writer(output, container, encoder, reader, journal, notify)
        dropped = Pipeline(reader, upscaler, packer, writer).run(progress)
        if not streaming:  # the name may have been taken meanwhile
            _check_target(target, origin, overwrite)
    return Outcome(writer.frames, journal.frames if journal else 0, dropped, reader.faults)


def _check_target(target: str, source: Source, overwrite: bool) -> bool:
    """Return whether it is a pipe or a device, which is written as it is."""
    path = Path(target)
    if "://" in target:
        raise ValueError("a result cannot go to a URL: pipe `-o -` into a program that sends it")
    if target == "-" and os.isatty(1):
        raise ValueError("standard output is a terminal: pipe the video into a program")
    if target == "-" or path.is_fifo() or path.is_char_device():
        return True
    if path.is_dir():
        raise IsADirectoryError(f"{target} is a folder: name the file to write")
    if path.exists():
        if source.file and os.path.samestat(source.file, path.stat()):
            raise ValueError(f"{target} is the input, which is never overwritten")
        if not overwrite:
            raise FileExistsError(f"{target} exists; --overwrite replaces it")
    return False


def _job_digest(reader: Reader, upscaler: Upscaler, encoder: Encoder, size: object) -> str:
    """Differs wherever the encoded video could."""
    source = reader.source.identity(reader.container), reader.span
    network = model_digest(upscaler.model), upscaler.precision, upscaler.ensemble
    return digest(source, network, size, encoder, av.__version__)


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    """FFmpeg's errors quote the address that was opened, password and all."""
    try:
        yield
    except BrokenPipeError:
        raise
    except av.FFmpegError as error:
        kind = OSError if isinstance(error, OSError) else ValueError
        raise kind(f"{failure}: {error.strerror}") from None
