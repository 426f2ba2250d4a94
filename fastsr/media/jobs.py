"""One picture's way from file to file, in steps that can run on different threads."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np

from fastsr.media import records
from fastsr.media.formats import AVIF, LOSSLESS_FORMS, Format
from fastsr.media.memory import free_memory
from fastsr.media.reading import Header, Picture, read_header, read_picture
from fastsr.media.size import DEFAULT_SCALE, Size
from fastsr.media.structure import is_lossless_webp, may_be_lossless_avif
from fastsr.media.writing import check_fits, write_picture
from fastsr.runtime.catalogue import default_model
from fastsr.runtime.staging import Drafts
from fastsr.runtime.upscaler import ModelSource, Progress, Upscaler, part_of

FAILURES = (ValueError, OSError, MemoryError)
"""What one bad file can raise."""

_ENGINE_BYTES = 256 << 20
_NEGLIGIBLE_BYTES = 16 << 20


@dataclass(frozen=True)
class Settings:
    size: Size
    quality: int | None
    strip: bool
    overwrite: bool

    def __post_init__(self) -> None:
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise ValueError(f"quality must be from 1 to 100, not {self.quality}")


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    header: Header
    upscaler: Upscaler
    settings: Settings
    format: Format
    recipe: str
    """A digest of everything that shapes the result."""

    @property
    def size(self) -> tuple[int, int]:
        return self.settings.size.of(self.header.width, self.header.height, self.upscaler.scale)

    @property
    def notes(self) -> list[str]:
        return check_fits(self.header, self.format, self.size)

    @property
    def memory(self) -> int:
        """The bytes that the job may need; at least enough to hold its result."""
        header, area = self.header, self.size[0] * self.size[1]
        enlarged = header.pixels * self.upscaler.scale**2
        pixels = header.pixels + max(enlarged, header.frames * area)
        sums = 8 * header.channels * enlarged // header.frames if self.upscaler.ensemble else 0
        growth = (3 + header.has_alpha) / 3 * header.dtype.itemsize if self.format.deep else 1
        working = max(sums, int(area * self.format.encoder_bytes * growth))
        return pixels * header.channels * header.dtype.itemsize + working

    def is_done(self) -> bool:
        return records.recipe_of(self.target) == self.recipe

    def check(self) -> None:
        """Refuse now what would fail after the work."""
        check_target(self.source, self.target, self.settings.overwrite)
        check_fits(self.header, self.format, self.size)
        if self.memory < _NEGLIGIBLE_BYTES:
            return
        if self.memory > (free := max(free_memory() - _ENGINE_BYTES, 0)):
            raise MemoryError(
                f"a result of {self.size[0]:,}×{self.size[1]:,} needs {self.memory / 1e9:,.1f} GB "
                f"of memory and the limit is the {free / 1e9:,.1f} GB that are free"
            )

    def read(self) -> Picture:
        return read_picture(self.source, self.header)

    def enlarge(self, picture: Picture, progress: Progress | None) -> Picture:
        count, height, width, channels = picture.frames.shape
        scale = self.upscaler.scale
        results = np.empty((count, height * scale, width * scale, channels), picture.frames.dtype)
        for done, (frame, result) in enumerate(zip(picture.frames, results, strict=True)):
            self.upscaler(frame, result, part_of(progress, done, count))
        return replace(picture, frames=results)

    def write(self, picture: Picture, drafts: Drafts) -> None:
        times, settings = self.source.stat(), self.settings
        with drafts.staged(self.target) as path:
            write_picture(picture, path, self.format, self.size, settings.quality, settings.strip)
            with suppress(PermissionError):  # shares and memory cards that another user mounted
                os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
            check_target(self.source, self.target, self.settings.overwrite)
            records.remember(self.target, self.recipe, path)


class Planner:
    """Makes the jobs that share some settings, loading each model once.

    Without a `model`, each picture gets the bundled one for its own factor.
    """

    def __init__(
        self,
        model: ModelSource | None,
        make_upscaler: Callable[[ModelSource], Upscaler],
        settings: Settings,
    ) -> None:
        self._model = model
        self._settings = settings
        self._upscaler = cast(Callable[[ModelSource], Upscaler], cache(make_upscaler))
        self._model_digest = cache(records.model_digest)
        # Loaded now, so that a wrong model or device is one error and not one for each picture.
        usual = self._upscaler(model or default_model(settings.size.scale or DEFAULT_SCALE))
        self.tag = settings.size.tag(usual.scale)

    def job(self, source: Path, target: Path, format: Format | None) -> Job:
        """Without a `format`, the result keeps that of the source."""
        header, settings = read_header(source), self._settings
        factor = settings.size.factor(header.width, header.height)
        upscaler = self._upscaler(self._model or default_model(factor))
        format = format or header.format
        if format in LOSSLESS_FORMS and _wants_lossless(source, header, settings.quality):
            format = LOSSLESS_FORMS[format]
        recipe = records.digest(
            records.file_digest(source),
            self._model_digest(upscaler.model),
            upscaler.precision,
            upscaler.ensemble,
            settings.size.of(header.width, header.height, upscaler.scale),
            format.name,
            settings.quality,
            settings.strip,
        )
        return Job(source, target, header, upscaler, settings, format, recipe)


def _wants_lossless(source: Path, header: Header, quality: int | None) -> bool:
    if quality or header.format not in LOSSLESS_FORMS:
        return quality == 100
    with source.open("rb") as file:
        return may_be_lossless_avif(file) if header.format == AVIF else is_lossless_webp(file)


def check_target(source: Path, target: Path, overwrite: bool) -> None:
    folder = next(folder for folder in target.absolute().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PermissionError(f"{folder} is not a folder that can be written to")
    if not os.path.lexists(target):
        return
    if not target.is_file():
        raise FileExistsError(f"{target} exists and is not a file")
    if target.samefile(source):
        raise FileExistsError(f"{target} is an input, and inputs are never replaced")
    if not overwrite:
        raise FileExistsError(f"{target} already exists; --overwrite replaces it")


@contextmanager
def naming(source: Path) -> Iterator[None]:
    """Put the file's name before the cause. The system's own errors have theirs already."""
    try:
        yield
    except FAILURES as error:
        error.args = (f"{source}: {error}",) if len(error.args) == 1 else error.args
        raise
