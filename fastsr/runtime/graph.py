"""The primitives that every network is lowered to, and that model files store.

Value 0 is the network's input and node ``i`` yields value ``i + 1``; the last value is the result.
Weights are named, not held, so one name used twice is one shared tensor. Only the engine checks
that a graph makes sense.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal


@dataclass(frozen=True)
class Node:
    inputs: tuple[int, ...]


@dataclass(frozen=True)
class Conv(Node):
    """``conv2d`` with zero padding. Pairs are (rows, columns)."""

    weight: str
    bias: str | None = None
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (0, 0)
    dilation: tuple[int, int] = (1, 1)
    groups: int = 1


@dataclass(frozen=True)
class LeakyRelu(Node):
    slope: float


@dataclass(frozen=True)
class PRelu(Node):
    """`weight` holds one slope, or one for each channel."""

    weight: str


@dataclass(frozen=True)
class Sigmoid(Node):
    pass


@dataclass(frozen=True)
class Silu(Node):
    pass


@dataclass(frozen=True)
class Tanh(Node):
    pass


@dataclass(frozen=True)
class Gelu(Node):
    """The exact form, with erf."""


@dataclass(frozen=True)
class Clamp(Node):
    low: float
    high: float


@dataclass(frozen=True)
class Affine(Node):
    """``x * scale + shift``; each holds one constant, or one for each channel."""

    scale: tuple[float, ...] = (1.0,)
    shift: tuple[float, ...] = (0.0,)


@dataclass(frozen=True)
class Add(Node):
    """Two values of one shape; there is no broadcasting."""


@dataclass(frozen=True)
class Multiply(Node):
    """Two values of one shape; there is no broadcasting."""


@dataclass(frozen=True)
class Concat(Node):
    """Along the channels."""


@dataclass(frozen=True)
class MaxPool(Node):
    """A square window, without padding."""

    size: int
    stride: int


@dataclass(frozen=True)
class Resize(Node):
    """To `scale` times the size or, without one, to the size of a second input.

    Nearest and bilinear are torch's (``align_corners=False``). Bicubic is MATLAB's enlargement:
    a = -0.5, mirrored at the edges.
    """

    mode: Literal["nearest", "bilinear", "bicubic"]
    scale: int | None = None


@dataclass(frozen=True)
class PixelShuffle(Node):
    scale: int


@dataclass(frozen=True)
class Graph:
    channels: int
    nodes: tuple[Node, ...]

    @cached_property
    def weight_names(self) -> tuple[str, ...]:
        """Each name once, in order of first use: the order in which weights are passed around."""
        names = (vars(node).get(role) for node in self.nodes for role in ("weight", "bias"))
        return tuple(dict.fromkeys(name for name in names if name is not None))

    def records(self) -> list[dict[str, Any]]:
        return [{"op": type(node).__name__, **vars(node)} for node in self.nodes]

    @cached_property
    def json(self) -> str:
        return json.dumps({"channels": self.channels, "nodes": self.records()})

    @classmethod
    def from_json(cls, text: str) -> Graph:
        try:
            fields = json.loads(text)
            graph = cls(fields["channels"], tuple(_node(**record) for record in fields["nodes"]))
            hash(graph)  # nested lists and objects belong in no field
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"malformed graph: {error!r}") from error
        return graph


_PRIMITIVES = {primitive.__name__: primitive for primitive in Node.__subclasses__()}


def _node(op: str, **fields: Any) -> Node:
    frozen: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
    return _PRIMITIVES[op](**frozen)
