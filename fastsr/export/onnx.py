"""ONNX, written straight from the graph, so that it needs no torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fastsr.runtime import graph as g
from fastsr.runtime import resampling
from fastsr.runtime.model_file import SavedModel
from fastsr.runtime.shapes import value_shapes

# The oldest opset with torch's resize and pixel shuffle, and the newest that PaddleLite reads.
OPSET = 11
INPUT, OUTPUT = "input", "output"


def to_onnx(model: SavedModel, shape: Sequence[int] | None = None) -> onnx.ModelProto:
    """The network, for float32 NCHW inputs of `shape` or, without one, of any batch and size."""
    writer = _Writer(model.weights)
    shapes = value_shapes(model.graph, model.weights, model.min_size, model.min_size)
    names, channels = [INPUT], [count for count, _, _ in shapes]
    for node in model.graph.nodes or [g.Affine((0,))]:  # ONNX needs a node to name the output
        inputs = [names[value] for value in node.inputs]
        names.append(writer.write(node, inputs, channels[node.inputs[0]]))
    writer.nodes[-1].output[0] = OUTPUT

    source: list[int | str] = ["batch", channels[0], "height", "width"]
    target: list[int | str] = ["batch", channels[-1], "output_height", "output_width"]
    if shape is not None:
        source = [*shape]
        target = [shape[0], channels[-1], shape[2] * model.scale, shape[3] * model.scale]
    graph = helper.make_graph(
        writer.nodes,
        model.architecture,
        [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, source)],
        [helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, target)],
        list(writer.initializers.values()),
    )
    proto = helper.make_model_gen_version(
        graph, producer_name="fastsr", opset_imports=[helper.make_opsetid("", OPSET)]
    )
    facts = ("scale", "min_size", "colour", "origin", "licence")
    helper.set_model_props(proto, {fact: str(getattr(model, fact)) for fact in facts})
    return proto


class _Writer:
    """Collects ONNX nodes and tensors. Each method returns the name of what it added."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, onnx.TensorProto] = {}

    def write(self, node: g.Node, inputs: list[str], channels: int) -> str:
        x = inputs[0]
        match node:
            case g.Conv():
                return self.op(
                    "Conv",
                    x,
                    *(self.weight(name) for name in (node.weight, node.bias) if name is not None),
                    kernel_shape=self.weights[node.weight].shape[2:],
                    strides=node.stride,
                    pads=node.padding * 2,
                    dilations=node.dilation,
                    group=node.groups,
                )
            case g.LeakyRelu(slope=0):
                return self.op("Relu", x)
            case g.LeakyRelu():
                return self.op("LeakyRelu", x, alpha=float(node.slope))
            case g.PRelu():
                return self.op("PRelu", x, self.per_channel(self.weights[node.weight], channels))
            case g.Sigmoid() | g.Tanh() | g.Add():
                return self.op(type(node).__name__, *inputs)
            case g.Silu():
                return self.op("Mul", x, self.op("Sigmoid", x))
            case g.Gelu():
                erf = self.op("Erf", self.op("Div", x, self.floats(2**0.5)))
                twice = self.op("Mul", x, self.op("Add", erf, self.floats(1)))
                return self.op("Mul", twice, self.floats(0.5))
            case g.Clamp():
                return self.op("Clip", x, self.floats(node.low), self.floats(node.high))
            case g.Affine():
                return self.affine(node, x, channels)
            case g.Multiply():
                return self.op("Mul", *inputs)
            case g.Concat():
                return self.op("Concat", *inputs, axis=1)
            case g.MaxPool():
                return self.op(
                    "MaxPool", x, kernel_shape=[node.size] * 2, strides=[node.stride] * 2
                )
            case g.Resize(mode="bicubic", scale=int(scale)):
                return self.bicubic(x, scale, channels)
            case g.Resize(mode="nearest", scale=None):
                return self.nearest_like(*inputs)
            case g.Resize(mode="nearest" | "bilinear"):
                return self.resize(node, *inputs)
            case g.PixelShuffle():
                return self.pixel_shuffle(x, node.scale)
        raise ValueError(f"ONNX has no form of {node}")

    def affine(self, node: g.Affine, x: str, channels: int) -> str:
        shifts = any(node.shift)
        if set(node.scale) != {1} or not shifts:
            x = self.op("Mul", x, self.per_channel(node.scale, channels))
        return self.op("Add", x, self.per_channel(node.shift, channels)) if shifts else x

    def resize(self, node: g.Resize, x: str, like: str | None = None) -> str:
        unused = self.floats([])
        if like is None:
            target = [self.floats([1, 1, node.scale, node.scale])]
        else:
            planes = self.slice(self.op("Shape", x), 0, 2, axis=0)
            size = self.slice(self.op("Shape", like), 2, 4, axis=0)
            target = [unused, self.op("Concat", planes, size, axis=0)]
        nearest = node.mode == "nearest"
        return self.op(
            "Resize",
            x,
            unused,
            *target,
            mode="nearest" if nearest else "linear",
            coordinate_transformation_mode="asymmetric" if nearest else "half_pixel",
            nearest_mode="floor",
        )

    def nearest_like(self, x: str, like: str) -> str:
        """By torch's arithmetic: Resize rounds otherwise, and at some sizes takes another pixel."""
        for axis in (2, 3):
            sides = (self.op("Gather", self.op("Shape", t), self.integers(axis)) for t in (x, like))
            old, new = (self.op("Cast", side, to=onnx.TensorProto.FLOAT) for side in sides)
            pixels = self.op("Range", self.floats(0), new, self.floats(1))
            positions = self.op("Mul", pixels, self.op("Div", old, new))
            x = self.op(
                "Gather", x, self.op("Cast", positions, to=onnx.TensorProto.INT64), axis=axis
            )
        return x

    def bicubic(self, x: str, scale: int, channels: int) -> str:
        """A 5×5 convolution for each phase, because Resize cannot mirror the edges."""
        x = self.op("Pad", x, self.integers([0, 0, 1, 1] * 2), mode="edge")
        for axis in (2, 3):  # Pad's own mirror leaves the edge pixel out; MATLAB's repeats it
            before, after = self.slice(x, 2, 3, axis), self.slice(x, -3, -2, axis)
            x = self.op("Concat", before, x, after, axis=axis)
        kernels = self.floats(np.tile(_bicubic_phases(scale), (channels, 1, 1, 1)))
        phases = self.op("Conv", x, kernels, kernel_shape=[5, 5], group=channels)
        return self.pixel_shuffle(phases, scale)

    def pixel_shuffle(self, x: str, scale: int) -> str:
        return self.op("DepthToSpace", x, blocksize=scale, mode="CRD")

    def slice(self, x: str, start: int, end: int, axis: int) -> str:
        return self.op("Slice", x, *(self.integers([bound]) for bound in (start, end, axis)))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def weight(self, name: str) -> str:
        return self.tensor(self.weights[name], f"model.{name}")

    def per_channel(self, values: Any, channels: int) -> str:
        return self.floats(np.broadcast_to(np.ravel(values), channels).reshape(-1, 1, 1))

    def floats(self, values: Any) -> str:
        return self.tensor(np.asarray(values, np.float32))

    def integers(self, values: int | list[int]) -> str:
        return self.tensor(np.asarray(values, np.int64))

    def tensor(self, array: np.ndarray, name: str | None = None) -> str:
        name = name or f"constant_{len(self.initializers)}"
        self.initializers[name] = numpy_helper.from_array(array, name)
        return name


def _bicubic_phases(scale: int) -> np.ndarray:
    """Kernels of shape (scale², 1, 5, 5), read off the enlargement of one bright pixel."""
    impulse = np.zeros((5, 5))
    impulse[2, 2] = 1
    response = resampling.enlarge(impulse, scale).reshape(5, scale, 5, scale)
    return response[::-1, :, ::-1].transpose(1, 3, 0, 2).reshape(-1, 1, 5, 5)
