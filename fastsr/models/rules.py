"""How each of torch's functions becomes primitives.

A rule has the signature of the function that it stands for. Its tensors are `Value`s (computed from
the input) or `Stored` (held by the module). It raises ValueError for what the engine lacks.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.ops.interpreter import bicubic
from fastsr.ops.registration import DESCRIPTIONS
from fastsr.runtime import graph as g

Rule = Callable[..., Any]

RULES: dict[Any, Rule] = {}
"""By function, or by the name of a tensor method."""


@dataclass(eq=False)
class Value:
    """A tensor of the traced program. An in-place call moves it to a later `index`."""

    nodes: list[g.Node]
    index: int

    def then(self, primitive: Any, *others: Value, **fields: Any) -> Value:
        self.nodes.append(primitive(tuple(v.index for v in (self, *others)), **fields))
        return Value(self.nodes, len(self.nodes))

    @property
    def shape(self) -> tuple[Extent, ...]:
        return tuple(Extent(self.index, axis) for axis in range(4))


@dataclass(frozen=True)
class Extent:
    """`times` the size of a value along one axis."""

    index: int
    axis: int
    times: int = 1


@dataclass(eq=False)
class Stored:
    tensor: Tensor
    name: str | None


def _rule(*targets: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(targets, rule))
        return rule

    return register


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


def _name(weight: Any) -> str:
    _require(isinstance(weight, Stored) and weight.name, "weights must be parameters or buffers")
    return weight.name


def _pair(value: Any) -> tuple[Any, Any]:
    return (value[0], value[-1]) if isinstance(value, (tuple, list)) else (value, value)


def _constants(operand: Any) -> tuple[float, ...]:
    if isinstance(operand, (int, float)):
        return (float(operand),)
    _require(isinstance(operand, Stored), "the operand must be a number or a buffer")
    tensor = operand.tensor
    is_learnt = isinstance(tensor, nn.Parameter) or tensor.requires_grad
    _require(not is_learnt, f"'{operand.name}' is a learnt operand")
    _require(type(tensor) is Tensor, f"the value of '{operand.name}' is hidden from the tracer")
    per_channel = tensor.shape[-3:] == (tensor.numel(), 1, 1)
    _require(per_channel or tensor.numel() == 1, "a constant must be the same at every pixel")
    return tuple(tensor.flatten().tolist())


@_rule(F.conv2d)
def _conv2d(
    input: Value,
    weight: Stored,
    bias: Stored | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Value:
    names = {"weight": _name(weight), "bias": None if bias is None else _name(bias)}
    if padding == "same":
        spans = [d * (k - 1) for d, k in zip(_pair(dilation), weight.tensor.shape[2:], strict=True)]
        _require(all(span % 2 == 0 for span in spans), "'same' padding must be symmetric")
        padding = [span // 2 for span in spans]
    padding = _pair(0 if padding == "valid" else padding)
    geometry = {"stride": _pair(stride), "padding": padding, "dilation": _pair(dilation)}
    return input.then(g.Conv, **names, **geometry, groups=groups)


@_rule(F.relu, torch.relu, torch.relu_, "relu")
def _relu(input: Value) -> Value:
    return _leaky_relu(input, 0)


@_rule(F.leaky_relu, F.leaky_relu_)
def _leaky_relu(input: Value, negative_slope: float = 0.01) -> Value:
    return input.then(g.LeakyRelu, slope=float(negative_slope))


@_rule(F.prelu, "prelu")
def _prelu(input: Value, weight: Stored) -> Value:
    return input.then(g.PRelu, weight=_name(weight))


@_rule(torch.sigmoid, torch.sigmoid_, "sigmoid")
def _sigmoid(input: Value) -> Value:
    return input.then(g.Sigmoid)


@_rule(torch.tanh, torch.tanh_, "tanh")
def _tanh(input: Value) -> Value:
    return input.then(g.Tanh)


@_rule(F.silu)
def _silu(input: Value) -> Value:
    return input.then(g.Silu)


@_rule(F.gelu)
def _gelu(input: Value, approximate: str = "none") -> Value:
    _require(approximate == "none", "only the exact GELU is supported")
    return input.then(g.Gelu)


@_rule(torch.clamp, torch.clamp_, torch.clip, "clamp", "clip")
def _clamp(input: Value, min: float | None = None, max: float | None = None) -> Value:
    largest = torch.finfo(torch.float32).max  # JSON has no infinity
    low, high = -largest if min is None else min, largest if max is None else max
    return input.then(g.Clamp, low=float(low), high=float(high))


@_rule(F.hardtanh, F.hardtanh_)
def _hardtanh(input: Value, min_val: float = -1, max_val: float = 1) -> Value:
    return _clamp(input, min_val, max_val)


@_rule(F.relu6)
def _relu6(input: Value) -> Value:
    return _clamp(input, 0, 6)


@_rule(operator.add, operator.iadd, torch.add, "add")
def _add(input: Any, other: Any, alpha: float = 1) -> Value:
    if alpha != 1 and isinstance(other, Value):
        return _add(input, _multiply(other, alpha))
    if not isinstance(input, Value):
        _require(isinstance(other, Value), "one operand must be computed from the input")
        return _add(other, input)
    if isinstance(other, Value):
        return input.then(g.Add, other)
    return input.then(g.Affine, shift=tuple(alpha * c for c in _constants(other)))


@_rule(operator.sub, operator.isub, torch.sub, "sub")
def _subtract(input: Any, other: Any, alpha: float = 1) -> Value:
    return _add(input, other, -alpha)


@_rule(operator.mul, operator.imul, torch.mul, "mul")
def _multiply(input: Any, other: Any) -> Any:
    if not isinstance(input, Value) and isinstance(other, (Value, Extent)):
        input, other = other, input
    if isinstance(input, Extent) and isinstance(other, int):
        return replace(input, times=input.times * other)
    _require(isinstance(input, Value), "one operand must be computed from the input")
    if isinstance(other, Value):
        return input.then(g.Multiply, other)
    return input.then(g.Affine, scale=_constants(other))


@_rule(operator.truediv, operator.itruediv, torch.div, "div")
def _divide(input: Value, other: Any) -> Value:
    return input.then(g.Affine, scale=tuple(1 / c for c in _constants(other)))


@_rule(operator.neg, torch.neg, "neg")
def _negate(input: Value) -> Value:
    return _multiply(input, -1)


@_rule(torch.cat, torch.concat, torch.concatenate)
def _concatenate(tensors: list[Value], dim: int = 0, axis: int | None = None) -> Value:
    _require((dim if axis is None else axis) in (1, -3), "only channels can be concatenated")
    return tensors[0].then(g.Concat, *tensors[1:])


@_rule(F.pixel_shuffle)
def _pixel_shuffle(input: Value, upscale_factor: int) -> Value:
    return input.then(g.PixelShuffle, scale=upscale_factor)


@_rule(F.max_pool2d, torch.max_pool2d)
def _max_pool(
    input: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    size, step = _pair(kernel_size), _pair(stride or kernel_size)
    plain = (_pair(padding), _pair(dilation)) == ((0, 0), (1, 1)) and not ceil_mode
    square = size[0] == size[1] and step[0] == step[1]
    _require(plain and square and not return_indices, "only square, unpadded pools are supported")
    return input.then(g.MaxPool, size=size[0], stride=step[0])


@_rule(F.interpolate)
def _interpolate(
    input: Value,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Value:
    _require(mode in ("nearest", "bilinear"), f"mode '{mode}' is not supported")
    _require(not align_corners and not antialias, "align_corners and antialias must be off")
    if size is None:
        scale, across = _pair(scale_factor)
        _require(scale == across == math.floor(scale), "the scale must be one whole number")
        return input.then(g.Resize, mode=mode, scale=int(scale))
    height, width = _pair(size)
    of_a_value = isinstance(height, Extent) and height.axis == 2
    _require(of_a_value and width == replace(height, axis=3), "the size must be another tensor's")
    if height.times == 1:
        return input.then(g.Resize, Value(input.nodes, height.index), mode=mode)
    _require(height.index == input.index, "only a tensor's own size can be multiplied")
    return input.then(g.Resize, mode=mode, scale=height.times)


@_rule(bicubic)
def _bicubic(x: Value, scale: int) -> Value:
    return x.then(g.Resize, mode="bicubic", scale=scale)


@_rule(F.dropout, F.dropout2d)
def _dropout(input: Value, p: float = 0.5, training: bool = True) -> Value:
    _require(not training or p == 0, "it stays random in eval mode")
    return input


@_rule("contiguous")
def _contiguous(input: Value, memory_format: Any = None) -> Value:
    return input


@_rule(torch.clone, "clone")
def _clone(input: Value, memory_format: Any = None) -> Value:
    return replace(input)


@_rule("type_as", "to")
def _cast(input: Any, *like: Any, **named: Any) -> Any:
    """``mean.type_as(x)`` and ``mean.to(x.device)`` change nothing that the graph records."""
    of_values = all(isinstance(target, Value) for target in (*like, *named.values()))
    _require(of_values, "conversions are not supported")
    return input


@_rule(getattr)
def _attribute(owner: Value, name: str) -> Any:
    known = isinstance(owner, Value) and name in ("shape", "dtype", "device")
    _require(known, f"'.{name}' is not supported")
    return owner.shape if name == "shape" else owner


@_rule("size")
def _size(input: Value, dim: int | None = None) -> Any:
    return input.shape if dim is None else input.shape[dim]


@_rule(operator.getitem)
def _item(sequence: Any, index: Any) -> Any:
    _require(isinstance(sequence, tuple), "tensors cannot be indexed or sliced")
    return sequence[index]


def _inlined(describe: Callable[..., tuple[g.Graph, Any]]) -> Rule:
    """fastsr's own ops are graphs already."""

    def rule(x: Value, *arguments: Any) -> Value:
        stored = [a for a in arguments if isinstance(a, Stored)]
        channels = stored[0].tensor.shape[1] if stored else 1
        tensors = [a.tensor if isinstance(a, Stored) else a for a in arguments]
        graph, _ = describe(torch.empty(0, channels, 0, 0), *tensors)
        names = dict(zip(graph.weight_names, map(_name, stored), strict=True))
        indices = [x.index]
        for node in graph.nodes:
            weights: Any = {k: names[v] for k, v in vars(node).items() if v in names}
            x.nodes.append(replace(node, inputs=tuple(indices[i] for i in node.inputs), **weights))
            indices.append(len(x.nodes))
        return Value(x.nodes, indices[-1])

    return rule


RULES.update({op: _inlined(describe) for op, describe in DESCRIPTIONS.items()})
