"""A module's graph, kept between calls and run on whatever weights the module holds now."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from fastsr.models.lowering import lower
from fastsr.ops.network import network

_HOOKS = "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"


class Lowered:
    """Holds the dictionaries in which the layers keep their tensors, children and hooks.

    Looking there takes microseconds, sees replaced parameters, and survives deepcopy and pickle.
    """

    def __init__(self, module: nn.Module, channels: int | None = None) -> None:
        graph, weights = lower(module, channels)
        self.channels = graph.channels
        self._text = graph.json
        self._weights = [_place(module, name) for name in weights]
        stored = module.state_dict()
        self._constants = [
            (*_place(module, name), buffer.clone())
            for name, buffer in module.named_buffers()
            if name in stored and name not in weights
        ]
        layers = list(module.modules())
        self._children = [(m._modules, list(m._modules.values())) for m in layers if m._modules]
        self._hooks = [getattr(m, kind) for m in layers[1:] for kind in _HOOKS]

    def __call__(self, x: Tensor) -> Tensor:
        return network(x, [tensors[name] for tensors, name in self._weights], self._text)

    def is_hooked(self) -> bool:
        """Whether a hook is waiting for one of the inner layers to be called."""
        everywhere = torch_module._global_forward_hooks, torch_module._global_forward_pre_hooks
        return any(self._hooks) or any(everywhere)

    def is_stale(self) -> bool:
        """Whether a layer was replaced, or a saved buffer that became a constant has changed."""
        if any(list(now.values()) != then for now, then in self._children):
            return True
        if torch.compiler.is_compiling():  # where values cannot be looked at
            return bool(self._constants)
        return not all(_same(now[name], then) for now, name, then in self._constants)


def _place(module: nn.Module, key: str) -> tuple[dict[str, Any], str]:
    path, _, name = key.rpartition(".")
    owner = module.get_submodule(path)
    return owner._parameters if name in owner._parameters else owner._buffers, name


def _same(now: Tensor, then: Tensor) -> bool:
    return now.device == then.device and torch.equal(now, then)
