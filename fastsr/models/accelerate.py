"""A user's own network on the engine."""

from typing import Any

import torch
from torch import Tensor, nn

from fastsr.models.dispatch import Dispatcher
from fastsr.models.lowering import lower
from fastsr.models.tracing import eval_twin, label, unsupported
from fastsr.ops.hooks import has_forward_hook
from fastsr.ops.network import run_network

_TRIAL_SIZE = 48, 96  # small, yet enough for a few pools and strides
_TOLERANCE = {torch.float16: 0.02, torch.bfloat16: 0.1}  # of the result's largest value
_SHARED = (
    "_modules",
    "_parameters",
    "_buffers",
    "_non_persistent_buffers_set",
    "_version",
    "_state_dict_pre_hooks",
    "_state_dict_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


def accelerate(module: nn.Module) -> Accelerated:
    """Return a module in eval mode that shares the weights of `module` and runs on the engine.

    Raises ValueError, naming the layer, if the engine cannot compute what `module` does.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"accelerate takes an nn.Module, not {type(module).__name__}")
    if isinstance(module, Accelerated):
        module = module.original
    for name, layer in module.named_modules():
        where = label(layer, name)
        if has_forward_hook(layer):
            raise unsupported(where, "it has a hook")
        if module.training and type(layer).train not in (nn.Module.train, Accelerated.train):
            raise unsupported(where, "it has a train() of its own, so call eval() first")
    _compare(module)
    return Accelerated(module)


class Accelerated(nn.Module):
    """Has the children and ``state_dict`` keys of the original.

    The original's own `forward` runs in training mode, while a layer has a hook, and for a device,
    dtype or tool that the engine does not serve.
    """

    original: nn.Module

    def __init__(self, original: nn.Module) -> None:
        super().__init__()
        vars(self).update({name: getattr(original, name) for name in _SHARED}, original=original)
        self.training = False
        self._dispatcher = Dispatcher()

    def train(self, mode: bool = True) -> Accelerated:
        self.original.train(mode)
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return self.original(x)
        try:
            y = self._dispatcher(self.original, x) if x.dim() == 4 else None
        except ValueError:  # the layers may pad a picture that is too small for the graph
            y = None
        if y is not None:
            return y
        # `accelerate` left the original's mode alone, and its dropout must not come back.
        return (eval_twin(self.original) if self.original.training else self.original)(x)

    def _save_to_state_dict(self, *arguments: Any) -> None:
        self.original._save_to_state_dict(*arguments)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self.original._load_from_state_dict(*arguments)


@torch.no_grad()
def _compare(module: nn.Module) -> None:
    """Tracing can misread a module, and the graph has no broadcasting, so try both forms."""
    graph, named_weights = lower(module)
    weights, name = list(named_weights.values()), type(module).__name__
    seeded = torch.Generator().manual_seed(0)
    x = torch.rand(1, graph.channels, *_TRIAL_SIZE, generator=seeded).to(weights[0])
    with torch.autocast(x.device.type, enabled=False):
        expected = eval_twin(module)(x.clone())
        try:
            actual = run_network(graph, x, weights)
        except ValueError as error:
            raise unsupported(name, error) from error
    if not expected.isfinite().all():
        raise ValueError(f"{name} gives values that are not finite on a random input")
    share = _TOLERANCE.get(x.dtype, 1e-3 if x.is_cpu else 0.02)  # a GPU may use TF32
    allowed = share * expected.abs().max().item()
    if actual.shape != expected.shape or not torch.allclose(actual, expected, 0, allowed):
        raise unsupported(name, "its traced form gives a different result")
