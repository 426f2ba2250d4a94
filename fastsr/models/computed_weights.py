"""Weights that pruning, a norm or a parametrization computes from other parameters."""

import copy

from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

_MAKERS = BasePruningMethod, SpectralNorm, WeightNorm


def copy_of[M: nn.Module](module: M) -> M:
    """deepcopy alone refuses such a weight."""
    values = (value for layer in module.modules() for value in vars(layer).values())
    computed = [value for value in values if isinstance(value, Tensor) and not value.is_leaf]
    return copy.deepcopy(module, {id(tensor): tensor.detach().clone() for tensor in computed})


def recompute(module: nn.Module) -> None:
    """For layers that are never called, so that torch does not run their hooks."""
    for layer in module.modules():
        for hook in layer._forward_pre_hooks.values():
            if isinstance(hook, _MAKERS):
                hook(layer, ())


def make_plain(module: nn.Module) -> None:
    """Replace each by an ordinary parameter that holds its present value."""
    for layer in list(module.modules()):
        for key, hook in reversed(list(layer._forward_pre_hooks.items())):  # they may be stacked
            if isinstance(hook, _MAKERS):
                hook.remove(layer)
                del layer._forward_pre_hooks[key]
        if isinstance(names := getattr(layer, "parametrizations", None), nn.ModuleDict):
            # `remove_parametrizations` edits the layer's class, which a copy shares.
            values = {name: getattr(layer, name).detach() for name in names}
            layer.__class__ = parametrize.type_before_parametrizations(layer)
            del layer.parametrizations
            for name, value in values.items():
                layer.register_parameter(name, nn.Parameter(value))
