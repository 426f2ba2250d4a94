"""The 3×3 convolution with its activation, applied once or recursively."""

from functools import lru_cache
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch.fx import Proxy
from torch.nn import functional as F

from fastsr.ops.convolution_gradient import Conv3x3Gradient
from fastsr.ops.registration import channels_of, define
from fastsr.ops.tensors import is_eager_on_cpu, layout
from fastsr.runtime.graph import Conv, Graph, LeakyRelu, Node, PRelu

Slope = Tensor | float | None

_FEW_CHANNELS, _FEW_PIXELS, _FEW_MULTIPLIES = 12, 128, 1 << 22


def conv3x3(x: Tensor, weight: Tensor, bias: Tensor | None = None, slope: Slope = None) -> Tensor:
    """``conv2d(x, weight, bias, padding=1)``, with negative results multiplied by `slope`.

    `slope` is None (no activation), a number (0 is ReLU) or PReLU's tensor of slopes.
    """
    if isinstance(x, Tensor) and x.dim() == 3:  # conv2d takes a single picture too
        return conv3x3(x[None], weight, bias, slope)[0]
    slope = _plain(slope, weight)
    if _is_small(x, weight):
        return _in_torch(x, weight, bias, slope, 1)
    return _conv3x3(x, weight, bias, *_split(slope))


def recursive_conv(
    x: Tensor, weight: Tensor, bias: Tensor | None, slope: Slope, depth: int
) -> Tensor:
    """`conv3x3` applied `depth` times with the same weight, bias and slope."""
    if isinstance(x, Tensor) and x.dim() == 3:
        return recursive_conv(x[None], weight, bias, slope, depth)[0]
    slope = _plain(slope, weight)
    if depth > 0 and _is_small(x, weight):
        return _in_torch(x, weight, bias, slope, depth)
    return _recursive_conv(x, weight, bias, *_split(slope), depth)


def _plain(slope: Any, weight: Tensor) -> Any:
    """One form for the engine and for torch's layers, so that size does not decide what works."""
    if isinstance(slope, Tensor):
        return slope.flatten() if slope.dim() > 1 else slope
    if slope is None or isinstance(slope, (int, float, Proxy)):
        return slope
    return float(slope) if isinstance(slope, Real) else weight.new_tensor(slope)


def _is_small(x: Tensor, weight: Tensor) -> bool:
    """Whether the work is too little for Winograd to win back the dispatch and its set-up."""
    if not is_eager_on_cpu(x) or weight.shape[1:] != (x.shape[1], 3, 3):
        return False
    batch, channels, height, width = x.shape
    small = (
        channels < _FEW_CHANNELS
        or height * width < max(_FEW_PIXELS, channels)  # for the weights that they must read
        or batch * height * width * weight.numel() < _FEW_MULTIPLIES
    )
    return small and (weight.dtype is x.dtype or torch.is_autocast_enabled("cpu"))


def _in_torch(x: Tensor, weight: Tensor, bias: Tensor | None, slope: Slope, depth: int) -> Tensor:
    y = x
    for _ in range(depth):
        y = F.conv2d(y, weight, bias, padding=1)
        if slope is not None:
            y = F.prelu(y, slope) if isinstance(slope, Tensor) else F.leaky_relu(y, slope)
    return y.contiguous(memory_format=layout(x))


def _split(slope: Slope) -> tuple[Tensor | None, float | None]:
    """A schema has no unions, so a tensor of slopes and a number each get their own argument."""
    return (None, slope) if isinstance(slope, (int, float)) else (slope, None)


def _describe(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slopes: Tensor | None,
    slope: float | None,
    depth: int = 1,
) -> tuple[Graph, list[Tensor]]:
    channels = channels_of(x)
    if weight.shape[1:] != (channels, 3, 3):
        raise ValueError(
            f"an input with {channels} channels needs a weight of shape (out, {channels}, 3, 3), "
            f"got {tuple(weight.shape)}"
        )
    graph = _graph(channels, bias is not None, slopes is not None, slope, depth)
    return graph, [t for t in (weight, bias, slopes) if t is not None]


@lru_cache(maxsize=256)
def _graph(channels: int, biased: bool, prelu: bool, slope: float | None, depth: int) -> Graph:
    if depth < 1:
        raise ValueError(f"depth must be at least 1, got {depth}")
    nodes: list[Node] = []
    for _ in range(depth):
        nodes.append(Conv((len(nodes),), "weight", "bias" if biased else None, padding=(1, 1)))
        if prelu:
            nodes.append(PRelu((len(nodes),), "slope"))
        elif slope is not None:
            nodes.append(LeakyRelu((len(nodes),), slope))
    return Graph(channels, tuple(nodes))


_PARAMETERS = "Tensor weight, Tensor? bias, Tensor? slopes, float? slope"
_conv3x3 = define("conv3x3", _PARAMETERS, _describe, Conv3x3Gradient)
_recursive_conv = define("recursive_conv", f"{_PARAMETERS}, int depth", _describe)
