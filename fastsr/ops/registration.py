"""Every op is a graph and its weights. This gives one its kernels, fake, gradient and autocast."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from fastsr.ops import cpu, cuda
from fastsr.ops.gradients import Recomputed
from fastsr.ops.interpreter import with_torch
from fastsr.ops.tensors import DTYPES, empty_result
from fastsr.runtime.graph import Conv, Graph, Resize
from fastsr.runtime.shapes import value_shapes

Backend = Callable[[Graph, Tensor, Sequence[Tensor], torch.dtype, bool], Tensor]
"""``(graph, x, weights, dtype of the result, whether 16-bit arithmetic is permitted)``"""

Describe = Callable[..., tuple[Graph, Sequence[Tensor]]]
"""From an op's arguments to its graph, and to its tensors after `x` in the order they came in."""

BACKENDS: dict[str, Backend] = {"cpu": cpu.run, "cuda": cuda.run}
"""The engine for each device type. Other devices run torch's own layers."""

DESCRIPTIONS: dict[Any, Describe] = {}
"""For lowering, which inlines the ops that it meets."""

_LIBRARY = torch.library.Library("fastsr", "DEF")


def define(name: str, parameters: str, describe: Describe, gradient: Any = None) -> Any:
    """Register ``fastsr::name(Tensor x, parameters)`` and return it.

    `gradient` is an autograd function of a call that runs the op, and of the op's arguments.
    """
    # Autocast passes its dtype on instead of casting, so no activation or weight is converted.
    schema = f"{name}(Tensor x, {parameters}, *, ScalarType? autocast=None) -> Tensor"
    _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    op = getattr(torch.ops.fastsr, name).default
    DESCRIPTIONS[op] = describe

    _LIBRARY.impl(name, _kernel(describe, with_torch), "CompositeExplicitAutograd")
    for device, backend in BACKENDS.items():
        _LIBRARY.impl(name, _kernel(describe, backend), device.upper())
    for device in ("cpu", "cuda"):
        _LIBRARY.impl(name, _autocast_kernel(op, device), f"Autocast{device.upper()}")
    torch.library.register_fake(op, _kernel(describe, _fake), lib=_LIBRARY)
    _LIBRARY.impl(name, _autograd_kernel(op, describe, gradient), "Autograd")
    return op


def channels_of(x: Tensor) -> int:
    if x.dim() != 4:
        raise ValueError(f"expected a batch of shape (N, C, H, W), got {tuple(x.shape)}")
    return int(x.shape[1])


def _kernel(describe: Describe, backend: Backend) -> Callable[..., Tensor]:
    def kernel(x: Tensor, *arguments: Any, autocast: torch.dtype | None = None) -> Tensor:
        graph, weights = describe(x, *arguments)
        dtype = x.dtype
        if dtype not in DTYPES:
            return with_torch(graph, x, weights, dtype, False)
        if autocast is None:
            return backend(graph, x, weights, dtype, dtype is not torch.float32)
        return backend(graph, x, weights, _autocast_result(graph, dtype, autocast), True)

    return kernel


def _fake(
    graph: Graph, x: Tensor, weights: Sequence[Tensor], dtype: torch.dtype, fast: bool
) -> Tensor:
    # Tracing torch's layers instead would tie a compiled program to the sizes inside the graph.
    named = dict(zip(graph.weight_names, weights, strict=True))
    return empty_result(x, value_shapes(graph, named, x.shape[2], x.shape[3])[-1], dtype)


def _autograd_kernel(op: Any, describe: Describe, gradient: Any) -> Callable[..., Tensor]:
    """What ``torch.library.register_autograd`` does, less its microseconds for each argument."""
    in_torch = _kernel(describe, with_torch)

    def kernel(x: Tensor, *arguments: Any, **options: Any) -> Tensor:
        if forward_ad._current_level >= 0:  # the engine would drop the tangents
            return in_torch(x, *arguments, **options)

        def run() -> Tensor:
            with torch._C._AutoDispatchBelowAutograd():
                return op(x, *arguments, **options)

        if not (torch.is_grad_enabled() and torch._C._any_requires_grad(x, *arguments)):
            return run()
        if gradient:
            return gradient.apply(run, x, *arguments)
        graph, weights = describe(x, *arguments)
        return Recomputed.apply(run, graph, x, *weights)

    return kernel


def _autocast_kernel(op: Any, device: str) -> Callable[..., Tensor]:
    def kernel(*arguments: Any, autocast: torch.dtype | None = None) -> Tensor:
        torch.set_autocast_enabled(device, False)  # entering torch.autocast is slower than the op
        try:
            return op(*arguments, autocast=torch.get_autocast_dtype(device))
        finally:
            torch.set_autocast_enabled(device, True)

    return kernel


def _autocast_result(graph: Graph, source: torch.dtype, autocast: torch.dtype) -> torch.dtype:
    """As with torch's layers: convolutions yield `autocast`, and a skip around them promotes."""
    dtypes = [source]
    for node in graph.nodes:
        operands = node.inputs[:1] if isinstance(node, Resize) else node.inputs
        joined = reduce(torch.promote_types, [dtypes[value] for value in operands])
        dtypes.append(autocast if isinstance(node, Conv) else joined)
    return dtypes[-1]
