"""Runs a module as one op where that gives what its layers would, however it has been changed."""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from fastsr.models.branches import Branches
from fastsr.models.lowering import lower
from fastsr.models.tracing import eval_twin
from fastsr.models.watch import Watch, with_contents
from fastsr.ops.hooks import hooks_on
from fastsr.ops.network import has_kernels_for, network

_BOOKKEEPING = frozenset(vars(nn.Module()))


class _Lowered(NamedTuple):
    """In plain values, which torch.compile takes as constants."""

    graph: str
    weight_names: tuple[str, ...]
    constant_names: tuple[str, ...]
    """The buffers whose values went into the graph."""


class Dispatcher:
    """Lowering takes milliseconds, so its result is kept for as long as the module is the same."""

    def __init__(self) -> None:
        self._snapshot: _Snapshot | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Dispatcher, ()  # a copy of the module lowers itself

    def __call__(self, module: nn.Module, x: Tensor, method: str = "forward") -> Tensor | None:
        """What that method gives in eval mode, or None where only the module's layers will do."""
        if not has_kernels_for(x):
            return None
        if torch.compiler.is_compiling():
            return _run_while_compiling(module, x, method)
        # A traced export is for runtimes without our op, and torch.func has no rules for it.
        if torch._C._get_tracing_state() or torch._C._are_functorch_transforms_active():
            return None
        snapshot = self._snapshot
        if snapshot is None or not snapshot.matches(module):
            if any(_hooks(module, method)):
                return None
            snapshot = self._snapshot = _Snapshot(module, method)
        if snapshot.lowered is None:
            return None
        weights = snapshot.weights or _weights(module, snapshot.lowered.weight_names)
        return network(x, weights, snapshot.lowered.graph)


class _Snapshot:
    """A module lowered, with all that the graph depends on. The ops watch the weights' values."""

    def __init__(self, module: nn.Module, method: str) -> None:
        layers = list(module.modules())
        self.own_attributes = vars(module)
        self.lowered = _lower(module, method)
        self.weights: list[Tensor] = []  # stays empty where branches must be merged at each call
        watched: list[Any] = [t for m in layers for t in (m._modules, m._parameters, m._buffers)]
        watched += _hooks(module, method)  # all empty
        if self.lowered:  # torch's layers, which run otherwise, may set attributes at every call
            watched += map(vars, layers)
            watched += with_contents(
                value for m in layers for key, value in vars(m).items() if key not in _BOOKKEEPING
            )
            watched += map(module.get_buffer, self.lowered.constant_names)
            if not any(isinstance(layer, Branches) for layer in layers):
                self.weights = _weights(module, self.lowered.weight_names)
        self.watch = Watch(watched)
        self.in_training = [] if self.lowered else [m for m in layers if m.training]

    def matches(self, module: nn.Module) -> bool:
        return (
            vars(module) is self.own_attributes
            and self.watch.sees_no_change()
            and all(layer.training for layer in self.in_training)  # which may be the obstacle
        )


def _hooks(module: nn.Module, method: str) -> list[dict[int, Any]]:
    """Those that the engine would pass by. The module's own surround any method but `forward`."""
    return hooks_on([m for m in module.modules() if method == "forward" or m is not module])


def _lower(module: nn.Module, method: str, *guarded: Any) -> _Lowered | None:
    """torch.compile calls this instead of tracing it, and again whenever `guarded` changes."""
    twin = eval_twin(module)
    with _disable_current_modes():  # torch.export would record this, and fake its constants
        for name, layer in module.named_modules(remove_duplicate=False):
            if isinstance(layer, Branches):
                twin.set_submodule(name, layer.outline())
        try:
            graph, weights = lower(twin, method=method)
        except ValueError as error:
            warnings.warn(f"{error}; using torch's layers, which are slower", stacklevel=1)
            return None
    constants = tuple(name for name, _ in twin.named_buffers() if name not in weights)
    return _Lowered(graph.json, graph.weight_names, constants)


# This is ``torch.compiler.assume_constant_result``, less its second of importing dynamo.
_lower._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _weights(module: nn.Module, names: tuple[str, ...]) -> list[Tensor]:
    weights: dict[str, Tensor] = dict([*module.named_parameters(), *module.named_buffers()])
    for name, layer in module.named_modules(remove_duplicate=False):
        if isinstance(layer, Branches):
            conv = f"{name}.{layer.fused_name}"
            weights[f"{conv}.weight"], weights[f"{conv}.bias"] = layer.merged()
    return [weights[name] for name in names]


def _run_while_compiling(module: nn.Module, x: Tensor, method: str) -> Tensor | None:
    if any(_hooks(module, method)) or torch.onnx.is_in_onnx_export():
        return None
    lowered = _lower(module, method, *[id(layer) for layer in module.modules()])
    if lowered is None or lowered.constant_names:  # a compiled call cannot compare their values
        return None
    return network(x, _weights(module, lowered.weight_names), lowered.graph)
