"""The shape of each value in a valid graph, by arithmetic alone, so sizes may be symbolic."""

from collections.abc import Mapping
from typing import Any

from fastsr.runtime import graph as g

Shape = tuple[int, int, int]
"""Channels, height and width."""


def value_shapes(
    graph: g.Graph, weights: Mapping[str, Any], height: int, width: int
) -> list[Shape]:
    """The input's first and the result's last. Only the `shape` of each weight is read."""
    shapes = [(graph.channels, height, width)]
    for node in graph.nodes:
        shapes.append(_result_shape(node, [shapes[value] for value in node.inputs], weights))
    return shapes


def _result_shape(node: g.Node, inputs: list[Shape], weights: Mapping[str, Any]) -> Shape:
    channels, height, width = inputs[0]
    match node:
        case g.Conv():
            channels, _, *kernel = weights[node.weight].shape
            axes = zip(
                (height, width), kernel, node.stride, node.padding, node.dilation, strict=True
            )
            height, width = (_windows(*axis) for axis in axes)
        case g.MaxPool():
            height, width = (_windows(side, node.size, node.stride) for side in (height, width))
        case g.Concat():
            channels = sum(shape[0] for shape in inputs)
        case g.Resize(scale=None):
            _, height, width = inputs[1]
        case g.Resize(scale=int(scale)):
            height, width = height * scale, width * scale
        case g.PixelShuffle(scale=scale):
            channels, height, width = channels // scale**2, height * scale, width * scale
    return channels, height, width


def _windows(side: int, size: int, stride: int, padding: int = 0, dilation: int = 1) -> int:
    return (side + 2 * padding - dilation * (size - 1) - 1) // stride + 1
