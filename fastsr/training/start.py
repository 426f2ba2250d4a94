"""The weights that a run starts from."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.models.base import Model
from fastsr.models.checkpoints import ARCHITECTURES
from fastsr.models.compact import Compact
from fastsr.models.reprfn import RepBlock
from fastsr.models.rfn import ESA, Trunk
from fastsr.training.recipes import Recipe


def new_model(recipe: Recipe) -> Model:
    torch.manual_seed(recipe.seed)
    model = ARCHITECTURES[recipe.architecture](scale=recipe.scale, **recipe.arguments)
    if recipe.start == "interpolation":
        _start_as_interpolation(model)
    return model


def convolutions(model: nn.Module) -> list[nn.Conv2d]:
    """In order: the first reads the picture, and the last feeds the pixel shuffle."""
    return [module for module in model.modules() if isinstance(module, nn.Conv2d)]


@torch.no_grad()
def at_scale(model: Model, scale: int) -> Model:
    """Only the last convolution knows the scale: resample its grid of sub-pixel positions."""
    if scale == model.scale:
        return model
    last, state = convolutions(model)[-1], model.state_dict()
    prefix = next(name for name, module in model.named_modules() if module is last)
    for name, value in last.named_parameters(prefix):
        grid = value.reshape(-1, model.scale, model.scale, value[0].numel()).permute(0, 3, 1, 2)
        grid = F.interpolate(grid, (scale, scale), mode="bilinear")
        state[name] = grid.permute(0, 2, 3, 1).reshape(-1, *value.shape[1:])
    return type(model).from_state(model.config | {"scale": scale}, state)


@torch.no_grad()
def _start_as_interpolation(model: Model) -> None:
    """Make the untrained network a plain enlargement, so that every step goes into detail."""
    layers: Any = convolutions(model)
    first, *inner, last = layers
    last.weight.zero_()
    last.bias.zero_()
    # An identity in a plain kernel helps as an identity branch does.
    merged = [conv for name, conv in model.named_modules() if name.endswith(RepBlock.fused_name)]
    for conv in inner if isinstance(model, Compact) else merged:
        conv.weight += nn.init.dirac_(torch.empty_like(conv.weight))
    if isinstance(model, Trunk):  # the others add an enlargement of their own
        first.bias.copy_(-0.5 * first.weight.sum((1, 2, 3)))
        nn.init.dirac_(first.weight[:3])
        first.bias[:3] = -0.5
        for colour, weight in enumerate(last.weight.chunk(3)):
            weight[:, colour] = _bilinear_kernels(model.scale)
        last.bias.fill_(0.5)
        for parameter in model.lr_conv.parameters():
            parameter.zero_()
        for module in model.modules():
            if isinstance(module, ESA):
                module.conv4.get_parameter("bias").fill_(2)  # the gate starts open


def _bilinear_kernels(scale: int) -> Tensor:
    """One 3×3 for each sub-pixel position."""
    offsets = (torch.arange(scale) + 0.5) / scale - 0.5
    taps = (1 - (offsets[:, None] - torch.arange(-1, 2)).abs()).clamp(min=0)
    return torch.einsum("ay,bx->abyx", taps, taps).flatten(0, 1)
