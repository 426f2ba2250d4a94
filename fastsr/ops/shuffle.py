"""Pixel shuffle."""

from functools import lru_cache

from torch import Tensor

from fastsr.ops.registration import channels_of, define
from fastsr.runtime.graph import Graph, PixelShuffle


def pixel_shuffle(x: Tensor, scale: int) -> Tensor:
    """Rearrange (N, C · scale², H, W) into (N, C, H · scale, W · scale)."""
    return _pixel_shuffle(x, scale)


@lru_cache(maxsize=256)
def _graph(channels: int, scale: int) -> Graph:
    return Graph(channels, (PixelShuffle((0,), scale),))


_pixel_shuffle = define(
    "pixel_shuffle", "int scale", lambda x, scale: (_graph(channels_of(x), scale), ())
)
