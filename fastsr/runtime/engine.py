"""The way from graphs and numpy arrays to the native engine."""

from collections.abc import Mapping

import numpy as np

import _fastsr
from fastsr.runtime.graph import Graph

View = tuple[int, str, tuple[int, ...], tuple[int, ...]]
"""Address, dtype name, NCHW shape, and strides in elements."""


def build_network(graph: Graph, weights: Mapping[str, np.ndarray]) -> _fastsr.Network:
    """Validate and fuse `graph`, and copy its weights."""
    if missing := [name for name in graph.weight_names if name not in weights]:
        raise ValueError(f"the graph uses weights that are missing: {missing}")
    used = {name: weights[name] for name in graph.weight_names}
    return _fastsr.Network(graph.channels, graph.records(), used)


def view(array: np.ndarray) -> View:
    """Describe an NCHW array to the engine. The caller keeps the array alive."""
    if not (array.flags.aligned and array.dtype.isnative):
        raise ValueError("the engine needs an aligned array in the machine's byte order")
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return array.ctypes.data, array.dtype.name, array.shape, strides
