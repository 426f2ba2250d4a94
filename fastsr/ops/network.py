"""A whole network as one differentiable op."""

from collections.abc import Sequence
from functools import lru_cache

from torch import Tensor

from fastsr.ops.registration import BACKENDS, channels_of, define
from fastsr.ops.tensors import DTYPES
from fastsr.runtime.graph import Graph


def run_network(graph: Graph, x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """`weights` are in the order of ``graph.weight_names``."""
    return network(x, list(weights), graph.json)


def has_kernels_for(x: Tensor) -> bool:
    """Whether the engine, rather than torch's own layers, takes this device and dtype."""
    return x.dtype in DTYPES and x.device.type in BACKENDS


# The graph travels as text, which is what an exported program can store.
_parse = lru_cache(maxsize=256)(Graph.from_json)


def _describe(x: Tensor, weights: list[Tensor], text: str) -> tuple[Graph, list[Tensor]]:
    graph = _parse(text)
    if channels_of(x) != graph.channels:
        raise ValueError(f"expected an input with {graph.channels} channels, got {x.shape[1]}")
    return graph, weights


network = define("network", "Tensor[] weights, str graph", _describe)
