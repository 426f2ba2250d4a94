"""Enlarges numpy pictures, without torch."""

import itertools
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

import _fastsr
from fastsr.runtime import cuda
from fastsr.runtime.colour import alpha_graph, colour_graph, grey_graph
from fastsr.runtime.engine import View, build_network, view
from fastsr.runtime.graph import Graph
from fastsr.runtime.model_file import SavedModel
from fastsr.runtime.sources import Source, open_model
from fastsr.runtime.transparency import visible_colour

if TYPE_CHECKING:
    Network = _fastsr.Network | cuda.HostNetwork


class Module(Protocol):
    """One of fastsr's torch modules, named without importing torch."""

    def to_saved(self) -> SavedModel: ...


ModelSource = Source | SavedModel | Module
Progress = Callable[[float], object]

# Floats may overshoot [0, 1], as resized or converted ones do; past this they are on another scale.
_FLOAT_LIMIT = 4.0
_ORIENTATIONS = list(itertools.product((False, True), (1, -1), (1, -1)))


class Upscaler:
    """A model, ready to enlarge pictures of any size. It may be shared between threads.

    Args:
        source: a catalogue name, a checkpoint, a folder, a Hugging Face id, a `SavedModel`, or one
            of fastsr's torch modules, whose weights are copied.
        device: "cpu", "cuda", "cuda:N", or "auto" for the first GPU as long as it works.
        precision: "exact" for float32, or "fast" to permit 16-bit arithmetic.
        threads: by default, every core that this process may use.
        ensemble: average the eight flips and rotations, for eight times the work.
    """

    def __init__(
        self,
        source: ModelSource,
        device: str = "auto",
        precision: str = "exact",
        threads: int | None = None,
        ensemble: bool = False,
    ) -> None:
        if precision not in ("exact", "fast"):
            raise ValueError(f"precision must be 'exact' or 'fast', not {precision!r}")
        if threads is not None and threads not in range(1, _fastsr.MAX_THREADS + 1):
            raise ValueError(
                f"threads must be from 1 to {_fastsr.MAX_THREADS} or None, not {threads!r}"
            )
        self.device = resolve_device(str(device))
        self._card_is_optional, self._takes_every_core = device == "auto", threads is None
        self.precision = precision
        self.threads = int(threads or _fastsr.available_threads())
        self.ensemble = ensemble
        self.model = _saved(source)
        self.scale = self.model.scale
        self._colour_network = self._build(*colour_graph(self.model))

    def __reduce__(self) -> tuple[Any, ...]:
        device = "auto" if self._card_is_optional else self.device
        threads = None if self._takes_every_core else self.threads
        return type(self), (self.model, device, self.precision, threads, self.ensemble)

    def __call__(
        self, pixels: np.ndarray, out: np.ndarray | None = None, progress: Progress | None = None
    ) -> np.ndarray:
        """Return `pixels`, `scale` times as large, with the same type and channels.

        Args:
            pixels: HW, or HWC with grey, grey and alpha, RGB or RGBA; uint8, uint16, or float32
                in [0, 1]; any strides. Alpha is straight, not premultiplied.
            out: an array to hold the result; any strides.
            progress: gets the finished share a few times a second, and may raise to stop the work.
        """
        pixels = _checked_pixels(pixels)
        shape = self._result_shape(pixels)
        if out is None:
            out = np.empty(shape, pixels.dtype)
        else:
            _check_out(out, shape, pixels.dtype)
            if np.may_share_memory(pixels, out):
                pixels = pixels.copy()

        source, target = np.atleast_3d(pixels, out)
        if source.shape[2] in (2, 4):
            # Always exact: in 16-bit arithmetic, opaque would not stay opaque.
            alphas = _view(source[..., -1:]), _view(target[..., -1:])
            self._alpha_network.run(*alphas, self.threads)
            source, target = visible_colour(source), target[..., :-1]
        network = self._colour_network if source.shape[2] == 3 else self._grey_network
        enlarge = self._enlarge_eight_ways if self.ensemble else self._enlarge
        enlarge(network, source, target, progress)
        if out.dtype == np.float32:
            np.clip(out, 0, 1, out=out)
        return out

    @cached_property
    def _grey_network(self) -> Network:
        return self._build(*grey_graph(self.model))

    @cached_property
    def _alpha_network(self) -> Network:
        return self._build(*alpha_graph(self.model))

    def _build(self, graph: Graph, weights: Mapping[str, np.ndarray]) -> Network:
        if self.device == "cpu":
            return build_network(graph, weights)
        card = int(self.device.removeprefix("cuda:"))
        return cuda.HostNetwork(graph, weights, card, self._card_is_optional)

    def _enlarge_eight_ways(
        self, network: Network, source: np.ndarray, target: np.ndarray, progress: Progress | None
    ) -> None:
        # Floats, because the mean is taken before rounding and clamping.
        single = np.empty(target.shape, np.float32)
        total = target if target.dtype == np.float32 else np.empty_like(single)
        total[...] = 0
        for done, (transposed, down, across) in enumerate(_ORIENTATIONS):
            turned_source, turned_single = (
                (array.swapaxes(0, 1) if transposed else array)[::down, ::across]
                for array in (source, single)
            )
            report = part_of(progress, done, len(_ORIENTATIONS))
            self._enlarge(network, turned_source, turned_single, report)
            total += single
        total /= len(_ORIENTATIONS)
        if total is not target:
            total.clip(0, 1, out=total)
            total *= np.iinfo(target.dtype).max
            target[...] = total.round(out=total)

    def _enlarge(
        self, network: Network, source: np.ndarray, target: np.ndarray, progress: Progress | None
    ) -> None:
        rows, columns = (max(self.model.min_size - side, 0) for side in source.shape[:2])
        result = target
        if rows or columns:
            source = np.pad(source, ((0, rows), (0, columns), (0, 0)), mode="edge")
            result = np.empty(self._result_shape(source), target.dtype)
        network.run(_view(source), _view(result), self.threads, self.precision == "fast", progress)
        if result is not target:
            target[...] = result[: target.shape[0], : target.shape[1]]

    def _result_shape(self, pixels: np.ndarray) -> tuple[int, ...]:
        return pixels.shape[0] * self.scale, pixels.shape[1] * self.scale, *pixels.shape[2:]


def _saved(source: ModelSource) -> SavedModel:
    if isinstance(source, str | PathLike):
        return open_model(source)
    if isinstance(source, SavedModel):
        return source
    if not hasattr(source, "to_saved"):
        raise TypeError(
            "a model must be a name, a path, a SavedModel or one of fastsr's networks, "
            f"not {type(source).__name__}"
        )
    saved = source.to_saved()
    saved.validate()
    return saved


def resolve_device(device: str) -> str:
    """Return "cpu" or "cuda:N"."""
    if device == "auto":
        device = "cuda" if cuda.available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    return "cuda:0" if device == "cuda" else device


def part_of(progress: Progress | None, done: int, count: int) -> Progress | None:
    """The callback for one of `count` equal parts, after `done` others."""
    return None if progress is None else lambda share: progress((done + share) / count)


def _view(pixels: np.ndarray) -> View:
    return view(pixels.transpose(2, 0, 1)[None])


def _checked_pixels(pixels: np.ndarray) -> np.ndarray:
    # As arrays, Pillow's palette indices would pass for grey and its inks for RGBA.
    if (mode := getattr(pixels, "mode", None)) in ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV"):
        raise ValueError(f"pixels must be grey or RGB, not of mode {mode}; convert the image first")
    pixels = np.asarray(pixels)
    if pixels.dtype.type not in (np.uint8, np.uint16, np.float32):
        raise ValueError(f"pixels must have dtype uint8, uint16 or float32, not {pixels.dtype}")
    if not (pixels.ndim == 2 or (pixels.ndim == 3 and 1 <= pixels.shape[2] <= 4)):
        raise ValueError(
            "pixels must have shape (height, width) or (height, width, 1 to 4 channels), "
            f"not {pixels.shape}"
        )
    if pixels.size == 0:
        raise ValueError(f"pixels are empty: their shape is {pixels.shape}")
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        if not -_FLOAT_LIMIT <= low <= high <= _FLOAT_LIMIT:
            raise ValueError(
                f"float pixels must be finite and in [0, 1], but these span {low:g} to {high:g}"
            )
    return np.require(pixels, pixels.dtype.type, "A")


def _check_out(out: np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if not isinstance(out, np.ndarray):
        raise ValueError(f"out must be a numpy array, not {type(out).__name__}")
    if (out.shape, out.dtype) != (shape, dtype):
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, not {out.shape} and {out.dtype}"
        )
    if not out.flags.writeable:
        raise ValueError("out is read-only")
