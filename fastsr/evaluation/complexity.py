"""What a model costs, counted from its graph as the efficient super-resolution papers count."""

from dataclasses import dataclass
from math import prod

from fastsr.runtime.graph import Conv
from fastsr.runtime.model_file import SavedModel
from fastsr.runtime.shapes import value_shapes


@dataclass(frozen=True)
class Complexity:
    """All but `parameters` count convolutions alone, a shared one each time that it is applied."""

    parameters: int
    multiply_adds: int
    activations: int
    convolutions: int


def complexity(model: SavedModel, height: int = 256, width: int = 256) -> Complexity:
    """For one input of that size, padded as it would be if it is under the model's smallest."""
    size = max(height, model.min_size), max(width, model.min_size)
    _, *shapes = value_shapes(model.graph, model.weights, *size)
    convs = [
        (model.weights[node.weight], shape)
        for node, shape in zip(model.graph.nodes, shapes, strict=True)
        if isinstance(node, Conv)
    ]
    return Complexity(
        parameters=sum(weight.size for weight in model.weights.values()),
        multiply_adds=sum(weight.size * prod(shape[1:]) for weight, shape in convs),
        activations=sum(prod(shape) for _, shape in convs),
        convolutions=len(convs),
    )
