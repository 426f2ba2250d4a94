"""Graphs on CPU tensors, through a bounded cache of networks whose weights are already packed."""

import weakref
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import _fastsr
import torch
from torch import Tensor

from fastsr.ops.tensors import empty_result, view
from fastsr.runtime.engine import build_network
from fastsr.runtime.graph import Graph

# In weights, each of which takes a few times its four bytes once packed.
CACHE_LIMIT = 1 << 24
_NETWORK_COST = 1 << 12


class _Packed(NamedTuple):
    network: _fastsr.Network
    cost: int
    graph: Graph  # held because the key is its id, which is quicker than its hash
    watchers: list[weakref.ref]


# Only single dict operations touch it, so that threads and finalisers need no lock.
_cache: dict[Hashable, _Packed] = {}


def run(
    graph: Graph, x: Tensor, weights: Sequence[Tensor], dtype: torch.dtype, fast: bool
) -> Tensor:
    network = _network(graph, weights)
    y = empty_result(x, network.output_shape(x.shape[2], x.shape[3]), dtype)
    network.run(view(x), view(y), torch.get_num_threads(), fast)
    return y


def _network(graph: Graph, weights: Sequence[Tensor]) -> _fastsr.Network:
    """Values are compared at every call, since ``p.data.mul_()`` leaves no other trace."""
    plain = [w if w.dtype is torch.float32 and w.is_contiguous() else _plain(w) for w in weights]
    key = id(graph), *[(w.data_ptr(), w.shape) for w in weights]
    packed = _cache.get(key)
    if packed is None or not packed.network.holds([w.data_ptr() for w in plain]):
        arrays = {n: w.detach().numpy() for n, w in zip(graph.weight_names, plain, strict=True)}
        cost = _NETWORK_COST + sum(array.size for array in arrays.values())
        # A deleted model, or a kernel computed for one training step, takes its entry with it.
        watchers = [weakref.ref(w.untyped_storage(), lambda _: _forget(key)) for w in weights]
        packed = _Packed(build_network(graph, arrays), cost, graph, watchers)
        _remember(key, packed)
    return packed.network


def _plain(weight: Tensor) -> Tensor:
    if not weight.is_floating_point():
        raise ValueError(f"weights must be floating-point, not {weight.dtype}")
    return weight.float().contiguous()


def _remember(key: Hashable, packed: _Packed) -> None:
    _forget(key)
    oldest_first = _cache.copy()
    excess = packed.cost + sum(entry.cost for entry in oldest_first.values()) - CACHE_LIMIT
    for old_key, entry in oldest_first.items():
        if excess <= 0:
            break
        _forget(old_key)
        excess -= entry.cost
    _cache[key] = packed


def _forget(key: Hashable) -> None:
    if packed := _cache.pop(key, None):
        packed.watchers.clear()
