"""What a model costs, counted from its graph as the efficient super-resolution papers count."""

from dataclasses import dataclass
from math import prod

from fastsr.runtime import graph as g
from fastsr.runtime.model_file import SavedModel

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Complexity:
    """All but `parameters` count convolutions alone, a shared one each time that it is applied."""

    parameters: int
    multiply_adds: int
    activations: int
    convolutions: int


def complexity(model: SavedModel, height: int = 256, width: int = 256) -> Complexity:
    """For one input of that size, padded as it would be if it is under the model's smallest."""
    shapes = [(model.graph.channels, max(height, model.min_size), max(width, model.min_size))]
    multiply_adds = activations = convolutions = 0
    for node in model.graph.nodes:
        shape = _result_shape(node, [shapes[value] for value in node.inputs], model)
        shapes.append(shape)
        if isinstance(node, g.Conv):
            multiply_adds += model.weights[node.weight].size * prod(shape[1:])
            activations += prod(shape)
            convolutions += 1
    parameters = sum(weight.size for weight in model.weights.values())
    return Complexity(parameters, multiply_adds, activations, convolutions)


def _result_shape(node: g.Node, inputs: list[Shape], model: SavedModel) -> Shape:
    channels, height, width = inputs[0]
    match node:
        case g.Conv():
            channels, _, *kernel = model.weights[node.weight].shape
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
