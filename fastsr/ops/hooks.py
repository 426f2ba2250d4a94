"""The hooks on torch's modules, which one fused op would pass by."""

from collections.abc import Iterable
from typing import Any

from torch import nn
from torch.nn.modules import module as torch_module

_KINDS = "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"


def hooks_on(layers: Iterable[nn.Module]) -> list[dict[int, Any]]:
    """Their live tables, and those for every module."""
    own = [getattr(layer, kind) for layer in layers for kind in _KINDS]
    return own + [getattr(torch_module, f"_global{kind}") for kind in _KINDS]


def has_forward_hook(layer: nn.Module) -> bool:
    """Whether one of its own could change its result."""
    return bool(layer._forward_hooks or layer._forward_pre_hooks)
