"""The 3×3 convolution with its activation, applied once or recursively."""

from functools import lru_cache

from torch import Tensor

from fastsr.ops.registration import channels_of, define
from fastsr.runtime.graph import Conv, Graph, LeakyRelu, Node, PRelu

Slope = Tensor | float | None


def conv3x3(x: Tensor, weight: Tensor, bias: Tensor | None = None, slope: Slope = None) -> Tensor:
    """``conv2d(x, weight, bias, padding=1)``, with negative results multiplied by `slope`.

    `slope` is None (no activation), a number (0 is ReLU) or PReLU's tensor of slopes.
    """
    return _conv3x3(x, weight, bias, *_split(slope))


def recursive_conv(
    x: Tensor, weight: Tensor, bias: Tensor | None, slope: Slope, depth: int
) -> Tensor:
    """`conv3x3` applied `depth` times with the same weight, bias and slope."""
    return _recursive_conv(x, weight, bias, *_split(slope), depth)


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
_conv3x3 = define("conv3x3", _PARAMETERS, _describe)
_recursive_conv = define("recursive_conv", f"{_PARAMETERS}, int depth", _describe)
