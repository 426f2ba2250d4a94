"""Pixel shuffle."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from fastsr.ops.registration import channels_of, define
from fastsr.ops.tensors import is_eager_on_cpu, layout
from fastsr.runtime.graph import Graph, PixelShuffle


def pixel_shuffle(x: Tensor, scale: int) -> Tensor:
    """Rearrange (N, C · scale², H, W) into (N, C, H · scale, W · scale)."""
    if isinstance(x, Tensor) and x.dim() != 4:  # torch takes any number of leading axes
        return F.pixel_shuffle(x, scale)
    if is_eager_on_cpu(x) and not _beats_torch(x, scale):
        return F.pixel_shuffle(x, scale).contiguous(memory_format=layout(x))
    return _pixel_shuffle(x, scale)


def _beats_torch(x: Tensor, scale: int) -> bool:
    """Alone, the shuffle is a copy, and torch's is slow only into a few interleaved channels."""
    _, channels, height, width = x.shape
    narrow = layout(x) == torch.channels_last and channels <= 4 * scale**2
    return narrow and height * width >= 128 * 128


@lru_cache(maxsize=256)
def _graph(channels: int, scale: int) -> Graph:
    return Graph(channels, (PixelShuffle((0,), scale),))


_pixel_shuffle = define(
    "pixel_shuffle", "int scale", lambda x, scale: (_graph(channels_of(x), scale), ())
)
