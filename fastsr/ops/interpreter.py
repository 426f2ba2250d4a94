"""A graph run by torch's own layers: the meaning of each primitive, and the source of gradients."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional as F

from fastsr.ops.tensors import layout
from fastsr.runtime import graph as g


def interpret(graph: g.Graph, x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """`weights` are in the order of ``graph.weight_names``."""
    named = dict(zip(graph.weight_names, weights, strict=True))
    last_reader = {value: i for i, node in enumerate(graph.nodes) for value in node.inputs}
    values = {0: x}
    for i, node in enumerate(graph.nodes):
        values[i + 1] = _apply(node, named, *(values[value] for value in node.inputs))
        values = {value: t for value, t in values.items() if last_reader.get(value) != i}
    return values[len(graph.nodes)]


def with_torch(
    graph: g.Graph, x: Tensor, weights: Sequence[Tensor], dtype: torch.dtype, fast: bool
) -> Tensor:
    """The backend made of torch's own layers."""
    if not x.is_floating_point() and weights:
        raise ValueError(f"expected a floating-point input, got {x.dtype}")
    y = interpret(graph, x.to(dtype), [w.to(dtype) for w in weights])
    return y.to(dtype).contiguous(memory_format=layout(x))


def bicubic(x: Tensor, scale: int) -> Any:
    """MATLAB's enlargement of an NCHW batch. It keeps the dtype, under autocast too."""
    if isinstance(x, fx.Proxy):
        return x.tracer.create_proxy("call_function", bicubic, (x, scale), {})
    return _stretch(_stretch(x, 3, scale), 2, scale)


def _stretch(x: Tensor, axis: int, scale: int) -> Tensor:
    size = x.shape[axis]
    folded = torch.arange(-2, size + 2, device=x.device) % (2 * size)
    mirrored = x.index_select(axis, torch.minimum(folded, 2 * size - 1 - folded))
    neighbours = {step: mirrored.narrow(axis, step + 2, size) for step in range(-2, 3)}
    offsets = [(phase + 0.5) / scale - 0.5 for phase in range(scale)]
    phases: list[Any] = [
        sum(_cubic(abs(offset - step)) * pixels for step, pixels in neighbours.items())
        for offset in offsets
    ]
    return torch.stack(phases, axis + 1).flatten(axis, axis + 1)


def _cubic(t: float) -> float:
    """Keys' kernel with a = -0.5, in plain Python so that torch.compile sees constants."""
    if t <= 1:
        return (1.5 * t - 2.5) * t * t + 1
    return -0.5 * (t - 1) * (t - 2) ** 2 if t < 2 else 0.0


def _apply(node: g.Node, weights: Mapping[str, Tensor], x: Tensor, *others: Tensor) -> Tensor:
    match node:
        case g.Conv():
            bias = None if node.bias is None else weights[node.bias]
            geometry = node.stride, node.padding, node.dilation, node.groups
            return F.conv2d(x, weights[node.weight], bias, *geometry)
        case g.LeakyRelu():
            return F.leaky_relu(x, node.slope) if node.slope else F.relu(x)
        case g.PRelu():
            return F.prelu(x, weights[node.weight])
        case g.Sigmoid():
            return torch.sigmoid(x)
        case g.Silu():
            return F.silu(x)
        case g.Tanh():
            return torch.tanh(x)
        case g.Gelu():
            return F.gelu(x)
        case g.Clamp():
            return x.clamp(node.low, node.high)
        case g.Affine():
            if node.scale != (1,):
                x = x * _per_channel(node.scale, x)
            return x + _per_channel(node.shift, x)
        case g.Add():
            return x + others[0]
        case g.Multiply():
            return x * others[0]
        case g.Concat():
            return torch.cat([x, *others], 1)
        case g.MaxPool():
            return F.max_pool2d(x, node.size, node.stride)
        case g.Resize(mode="bicubic", scale=int(scale)):
            return bicubic(x, scale)
        case g.Resize(mode="nearest" | "bilinear"):
            size = others[0].shape[2:] if others else None
            return F.interpolate(x, size, node.scale, node.mode)
        case g.PixelShuffle():
            return F.pixel_shuffle(x, node.scale)
    raise ValueError(f"{node} has no counterpart in torch")


def _per_channel(constants: tuple[float, ...], like: Tensor) -> Tensor | float:
    return constants[0] if len(constants) == 1 else like.new_tensor(constants).view(-1, 1, 1)
