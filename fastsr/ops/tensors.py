"""Torch tensors as the engine sees them, on any device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastsr.runtime.engine import View

DTYPES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}


def view(x: Tensor) -> View:
    """The caller keeps the tensor alive."""
    return x.data_ptr(), DTYPES[x.dtype], x.shape, x.stride()


def as_float32(weight: Tensor) -> Tensor:
    if not weight.is_floating_point():
        raise ValueError(f"weights must be floating-point, not {weight.dtype}")
    return weight.float()


def is_eager_on_cpu(x: Tensor) -> bool:
    """Whether `x` is a batch for the CPU engine, and its size is not being traced."""
    plain = type(x) is Tensor and not torch.compiler.is_compiling()
    return plain and x.is_cpu and x.dtype in DTYPES and x.dim() == 4


def layout(x: Tensor) -> torch.memory_format:
    """The layout of results computed from `x`. Where both describe `x`, contiguous wins."""
    interleaved = not x.is_contiguous() and x.shape[1] > 1 and x.stride(1) == 1
    return torch.channels_last if interleaved else torch.contiguous_format


def empty_result(x: Tensor, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Room for one result of `shape` (channels, height, width) for each picture in `x`."""
    return torch.empty(x.shape[0], *shape, dtype=dtype, device=x.device, memory_format=layout(x))
