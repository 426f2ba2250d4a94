"""A user's own network on the engine."""

import torch
from torch import Tensor, nn

from fastsr.models.lowered import Lowered
from fastsr.models.tracing import eval_twin, unsupported
from fastsr.ops.network import has_kernels_for

_TOLERANCE = {torch.float16: 0.02, torch.bfloat16: 0.1}  # of the result's largest value


def accelerate(module: nn.Module) -> "Accelerated":
    """Return a module in eval mode that shares the weights of `module` and runs on the engine.

    Raises ValueError, naming the layer, if the engine cannot compute what `module` does.
    """
    for name, layer in module.named_modules():
        if layer._forward_hooks or layer._forward_pre_hooks:
            raise unsupported(f"layer '{name}' ({type(layer).__name__})", "it has a hook")
    accelerated = Accelerated(module)
    _check(module, accelerated.lowered)
    return accelerated


class Accelerated(nn.Module):
    """Has the children and ``state_dict`` keys of the original.

    The original's own `forward` runs in training mode, while a layer has a hook, and for a device
    or dtype without kernels.
    """

    original: nn.Module

    def __init__(self, original: nn.Module) -> None:
        super().__init__()
        shared = "_modules", "_parameters", "_buffers", "_non_persistent_buffers_set"
        vars(self).update({name: vars(original)[name] for name in shared}, original=original)
        self.training = False
        self.lowered = Lowered(original)

    def train(self, mode: bool = True) -> "Accelerated":
        self.original.train(mode)
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if self.training or not has_kernels_for(x) or self.lowered.is_hooked():
            return self.original(x)
        if self.lowered.is_stale():
            if torch.compiler.is_compiling():
                return self.original(x)
            self.lowered = Lowered(self.original)
        return self.lowered(x)


@torch.no_grad()
def _check(module: nn.Module, lowered: Lowered) -> None:
    """Tracing can misread a module, and the graph has no broadcasting, so try both."""
    like = next(iter(module.state_dict().values()))
    shape = 1, lowered.channels, 96, 144
    x = torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(like)
    with torch.autocast(x.device.type, enabled=False):
        expected, actual = eval_twin(module)(x.clone()), lowered(x)
    allowed = _TOLERANCE.get(x.dtype, 1e-3 if x.is_cpu else 0.02) * expected.abs().max().item()
    if actual.shape != expected.shape or not torch.allclose(actual, expected, 0, allowed):
        raise unsupported(type(module).__name__, "its traced form gives a different result")
