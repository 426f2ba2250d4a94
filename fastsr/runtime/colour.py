"""Graphs that fit a model to a picture's channels, so that the engine converts the colours."""

from dataclasses import replace

import numpy as np

from fastsr.runtime.graph import Concat, Conv, Graph, Node, Resize
from fastsr.runtime.model_file import SavedModel

# BT.601 with studio range, for values in [0, 1]. Chroma is left centred on zero.
LUMA = np.array([[65.481, 128.553, 24.966]]) / 255
_CHROMA = np.array([[-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]) / 255
_BLACK = 16 / 255

Weights = dict[str, np.ndarray]


def colour_graph(model: SavedModel) -> tuple[Graph, Weights]:
    """RGB to RGB. A luma model gets the luma, and chroma is enlarged by bicubic."""
    if model.colour == "rgb":
        return model.graph, model.weights
    graph = _Builder(channels=3)
    luma = graph.apply(model, graph.mix(0, LUMA, _BLACK))
    chroma = graph.add(Resize((graph.mix(0, _CHROMA),), "bicubic", model.scale))
    to_rgb = np.linalg.inv(np.vstack([LUMA, _CHROMA]))
    graph.mix(graph.add(Concat((luma, chroma))), to_rgb, -_BLACK * to_rgb[:, 0])
    return graph.finish()


def grey_graph(model: SavedModel) -> tuple[Graph, Weights]:
    """Grey to grey: the brightness of what `colour_graph` makes of three equal channels."""
    graph = _Builder(channels=1)
    span = LUMA.sum(keepdims=True)
    if model.colour == "rgb":
        graph.mix(graph.apply(model, graph.mix(0, np.ones((3, 1)))), LUMA / span)
    else:
        graph.mix(graph.apply(model, graph.mix(0, span, _BLACK)), 1 / span, -_BLACK / span[0])
    return graph.finish()


def alpha_graph(model: SavedModel) -> tuple[Graph, Weights]:
    """Alpha to alpha, by bicubic."""
    return Graph(1, (Resize((0,), "bicubic", model.scale),)), {}


class _Builder:
    """A growing graph. Each method returns the number of the value that it adds."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.nodes: list[Node] = []
        self.weights: Weights = {}

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes)

    def mix(self, value: int, matrix: np.ndarray, offset: np.ndarray | float = 0.0) -> int:
        weight, bias = (f"<colour {len(self.nodes)}>.{role}" for role in ("weight", "bias"))
        self.weights[weight] = np.array(matrix[:, :, None, None], np.float32, order="C")
        self.weights[bias] = np.full(len(matrix), offset, np.float32)
        return self.add(Conv((value,), weight, bias))

    def apply(self, model: SavedModel, value: int) -> int:
        self.weights.update(model.weights)
        values = [value]
        for node in model.graph.nodes:
            values.append(self.add(replace(node, inputs=tuple(values[i] for i in node.inputs))))
        return values[-1]

    def finish(self) -> tuple[Graph, Weights]:
        return Graph(self.channels, tuple(self.nodes)), self.weights
