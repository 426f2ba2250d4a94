"""Graphs on CPU tensors, through a bounded cache of networks whose weights are already packed."""

import ctypes
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from fastsr.ops.tensors import as_float32, empty_result, view
from fastsr.runtime.engine import build_network
from fastsr.runtime.graph import Graph

# In weights, each of which takes a few times its four bytes once packed.
CACHE_LIMIT = 1 << 24
_NETWORK_COST = 1 << 12

# The engine borrows torch's threads, which keep spinning after its ops. Zero without OpenMP.
_GOMP_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
_OPENMP = ctypes.cast(_GOMP_PARALLEL, ctypes.c_void_p).value or 0


class _Packed:
    """A network, and the means to tell that the memory its weights came from has not changed."""

    def __init__(self, key: Hashable, graph: Graph, weights: Sequence[Tensor]) -> None:
        self.graph = graph  # held because the key has its id, which is quicker than its hash
        plain = [as_float32(w).contiguous() for w in weights]
        arrays = {n: w.detach().numpy() for n, w in zip(graph.weight_names, plain, strict=True)}
        self.network = build_network(graph, arrays)
        self.cost = _NETWORK_COST + sum(array.size for array in arrays.values())
        self.addresses = [w.data_ptr() for w in plain]
        # Converting 16-bit or channels_last weights at each call would cost more than a small
        # layer does, so their own bytes are compared instead.
        converted = any(p is not w for p, w in zip(plain, weights, strict=True))
        self.copies = [(bytes(live), live) for live in map(_memory, weights)] if converted else []
        # A deleted model, or a kernel computed for one training step, takes its entry with it.
        self.watchers = [weakref.ref(w.untyped_storage(), lambda _: _forget(key)) for w in weights]

    def is_current(self) -> bool:
        """By value, since ``p.data.mul_()`` leaves no other trace."""
        if self.copies:
            return all(kept.startswith(live) for kept, live in self.copies)  # a memcmp in place
        return self.network.holds(self.addresses, torch.get_num_threads(), _OPENMP)


# Only single dict operations touch it, so that threads and finalisers need no lock.
_cache: dict[Hashable, _Packed] = {}


def run(
    graph: Graph, x: Tensor, weights: Sequence[Tensor], dtype: torch.dtype, fast: bool
) -> Tensor:
    key = id(graph), *[(w.data_ptr(), w.dtype, w.shape, w.stride()) for w in weights]
    packed = _cache.get(key)
    if packed is None or not packed.is_current():
        _forget(key)
        packed = _Packed(key, graph, weights)
        _remember(key, packed)
    y = empty_result(x, packed.network.output_shape(x.shape[2], x.shape[3]), dtype)
    packed.network.run(view(x), view(y), torch.get_num_threads(), fast, None, _OPENMP)
    return y


def _memory(weight: Tensor) -> Any:
    """From its first element to its last."""
    last = sum((size - 1) * step for size, step in zip(weight.shape, weight.stride(), strict=True))
    return (ctypes.c_char * ((last + 1) * weight.itemsize)).from_address(weight.data_ptr())


def _remember(key: Hashable, packed: _Packed) -> None:
    oldest_first = _cache.copy()
    excess = packed.cost + sum(entry.cost for entry in oldest_first.values()) - CACHE_LIMIT
    for old_key, entry in oldest_first.items():
        if excess <= 0:
            break
        _forget(old_key)
        excess -= entry.cost
    _cache[key] = packed


def _forget(key: Hashable) -> None:
    _cache.pop(key, None)
