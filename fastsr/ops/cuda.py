"""Graphs on CUDA tensors. Each call packs the weights on its stream, so they are never stale."""

import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fastsr.ops.interpreter import with_torch
from fastsr.ops.tensors import DTYPES, as_float32, empty_result, view
from fastsr.runtime.cuda import Arithmetic, require_usable, self_check
from fastsr.runtime.graph import Graph

if TYPE_CHECKING:
    import _fastsr_cuda

_Layout = tuple[torch.dtype, torch.Size, tuple[int, ...]]


def run(
    graph: Graph, x: Tensor, weights: Sequence[Tensor], dtype: torch.dtype, fast: bool
) -> Tensor:
    device = x.get_device()
    if not _usable(device):
        return with_torch(graph, x, weights, dtype, fast)
    if stray := {str(w.device) for w in weights if w.get_device() != device}:
        raise ValueError(f"the input is on {x.device}, but weights are on {', '.join(stray)}")
    arithmetic = _arithmetic(x, dtype, fast)
    weights = [w if w.dtype in DTYPES else as_float32(w) for w in weights]
    layouts = tuple([(w.dtype, w.shape, w.stride()) for w in weights])

    with torch.cuda.device(device):
        if not torch.cuda.is_current_stream_capturing():
            self_check(device, arithmetic)
        network = _network(graph.json, layouts, arithmetic, device)
        y = empty_result(x, network.output_shape(x.shape[2], x.shape[3]), dtype)
        network.run(
            view(x),
            view(y),
            [w.data_ptr() for w in weights],
            torch.cuda.current_stream().cuda_stream,
            lambda size: x.new_empty(size, dtype=torch.uint8),
        )
    return y


@cache
def _usable(device: int) -> bool:
    try:
        require_usable(device)
    except ValueError as error:
        warnings.warn(f"fastsr is using torch's own layers: {error}", stacklevel=1)
        return False
    return True


def _arithmetic(x: Tensor, dtype: torch.dtype, fast: bool) -> Arithmetic:
    """What ``conv2d`` would use."""
    if dtype is torch.float32:
        if not fast:
            setting = torch.backends.cudnn.conv.fp32_precision  # type: ignore[attr-defined]
            return "tf32" if setting == "tf32" else "float32"
        dtype = torch.get_autocast_dtype(x.device.type)
    return "float16" if dtype is torch.float16 else "bfloat16"


# Keyed on the graph's text, whose hash is kept. A network holds no device memory.
@lru_cache(maxsize=256)
def _network(
    text: str, layouts: tuple[_Layout, ...], arithmetic: Arithmetic, device: int
) -> _fastsr_cuda.StreamNetwork:
    import _fastsr_cuda

    graph = Graph.from_json(text)
    weights = {
        name: (DTYPES[dtype], shape, strides)
        for name, (dtype, shape, strides) in zip(graph.weight_names, layouts, strict=True)
    }
    return _fastsr_cuda.StreamNetwork(graph.channels, graph.records(), weights, arithmetic, device)
