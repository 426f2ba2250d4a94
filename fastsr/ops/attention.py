"""RepRFN's trimmed enhanced spatial attention (ESA)."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fastsr.ops.registration import channels_of, define
from fastsr.runtime.graph import Add, Conv, Graph, MaxPool, Multiply, Resize, Sigmoid

Layer = tuple[Tensor, Tensor]
"""A convolution's weight and bias."""

SMALLEST_SIDE = 15  # what the strided convolution and the pool reduce to one cell


def esa(x: Tensor, conv1: Layer, conv2: Layer, conv3: Layer, conv_f: Layer, conv4: Layer) -> Tensor:
    """Return ``x * sigmoid(conv4(context + conv_f(a)))``, where ``a = conv1(x)``.

    The context is `conv2` of ``a`` (3×3, stride 2, no padding), a max-pool of 7 with stride 3,
    `conv3` (3×3), and a bilinear resize back. The other convolutions are 1×1. A side under 15
    pixels is extended by repeating its last pixel.
    """
    weights = *conv1, *conv2, *conv3, *conv_f, *conv4
    if any(weight is None for weight in weights):
        raise ValueError("each of ESA's convolutions needs both a weight and a bias")
    return at_any_size(x, lambda x: _esa(x, *weights))


def through_layers(block: Any, x: Tensor) -> Tensor:
    """The same by calling the layers that `block` has under those names, without the extension."""
    narrow = block.conv1(x)
    coarse = block.conv3(F.max_pool2d(block.conv2(narrow), 7, 3))
    context = F.interpolate(coarse, x.shape[2:], mode="bilinear", align_corners=False)
    return x * torch.sigmoid(block.conv4(context + block.conv_f(narrow)))


def at_any_size(x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
    """`attend` gets a batch whose sides are long enough."""
    if isinstance(x, Tensor) and x.dim() == 3:
        return at_any_size(x[None], attend)[0]
    # Lowering passes a proxy, whose size is unknown.
    if not isinstance(x, Tensor) or all(side >= SMALLEST_SIDE for side in x.shape[2:]):
        return attend(x)
    height, width = x.shape[-2:]
    padding = 0, max(SMALLEST_SIDE - width, 0), 0, max(SMALLEST_SIDE - height, 0)
    return attend(F.pad(x, padding, "replicate"))[..., :height, :width].clone()


@lru_cache(maxsize=256)
def _graph(channels: int) -> Graph:
    nodes = (
        Conv((0,), "conv1.weight", "conv1.bias"),
        Conv((1,), "conv2.weight", "conv2.bias", stride=(2, 2)),
        MaxPool((2,), size=7, stride=3),
        Conv((3,), "conv3.weight", "conv3.bias", padding=(1, 1)),
        Resize((4, 0), "bilinear"),
        Conv((1,), "conv_f.weight", "conv_f.bias"),
        Add((5, 6)),
        Conv((7,), "conv4.weight", "conv4.bias"),
        Sigmoid((8,)),
        Multiply((0, 9)),
    )
    return Graph(channels, nodes)


_esa = define(
    "esa",
    ", ".join(f"Tensor weight_{layer}, Tensor bias_{layer}" for layer in "123f4"),
    lambda x, *weights: (_graph(channels_of(x)), weights),
)
