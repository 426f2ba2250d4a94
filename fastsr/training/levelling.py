"""A run's last touch: make flat colours come out flat, up to the corners.

Zero padding tints the border of a flat picture, and gradient steps are slow to remove the last few
levels of that. The result is linear in the last convolution, so least squares finds the change
that removes the tint and moves the results on training patches least.
"""

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from fastsr.models.base import Model
from fastsr.runtime.model_file import CHANNELS
from fastsr.training.batches import Batches
from fastsr.training.start import convolutions

_PATCHES = 192
_FLAT_SIDES = (16, 48)  # ESA makes the tint depend a little on the size
_ROUNDS = 10
_TOLERANCE = 1.25 / 255
_LARGEST_COST = 0.003  # as a share of the patches' squared error: about 0.01 dB


@torch.no_grad()
def level_flat_colours(model: Model, batches: Batches) -> None:
    """Change the last convolution of `model`, which is fused and on the CPU."""
    covariance, error = _patch_statistics(model, batches)
    rows, tint = _flat_samples(model)
    weights = rows.new_full((len(rows), 1), 0.01 / len(rows))
    change = rows.new_zeros(rows.shape[1], tint.shape[1])
    for _ in range(_ROUNDS):  # a pixel counts for more after each round that leaves it tinted
        excess = (tint + rows @ change).abs().amax(1, keepdim=True) / _TOLERANCE
        weights *= torch.where(excess > 1, 2 * excess, 1)
        weighted = (rows * weights).T
        proposal = -torch.linalg.solve(covariance + weighted @ rows, weighted @ tint)
        if (proposal * (covariance @ proposal)).sum(0).mean() > _LARGEST_COST * error:
            break
        change = proposal
    last = convolutions(model)[-1]
    last.weight += change[:-1].T.reshape(last.weight.shape)
    last.get_parameter("bias").add_(change[-1])


def _patch_statistics(model: Model, batches: Batches) -> tuple[Tensor, Tensor]:
    """The second moments of what the last convolution reads, and the mean squared error."""
    moments, errors = [], []
    for step in range(math.ceil(_PATCHES / batches.recipe.batch)):
        windows, error = _observe(model, *batches[step])
        rows = windows.flatten(0, 2)
        moments.append((rows.T @ rows).double() / len(rows))
        errors.append(error.square().mean())
    mean = torch.stack(moments).mean(0)
    ridge = 1e-6 * mean.diagonal().mean() * torch.eye(len(mean))
    return mean + ridge, torch.stack(errors).mean()


def _flat_samples(model: Model) -> tuple[Tensor, Tensor]:
    """Windows and errors at the borders and the middle of flat pictures, over the colour cube."""
    colours = torch.tensor(
        [*itertools.product([0, 1 / 3, 2 / 3, 1], repeat=CHANNELS[model.colour])]
    )
    samples = []
    for side, some in itertools.product(_FLAT_SIDES, colours[..., None, None].split(8)):
        small, large = (some.expand(-1, -1, size, size) for size in (side, side * model.scale))
        kept = [0, 1, 2, 3, side // 2, -4, -3, -2, -1]
        samples.append([part[:, kept][:, :, kept] for part in _observe(model, small, large)])
    rows, tint = (torch.cat(parts).flatten(0, 2).double() for parts in zip(*samples, strict=True))
    return rows, tint


def _observe(model: Model, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel, NHWC: the last convolution's window with a 1 for its bias; its errors."""
    last, seen = convolutions(model)[-1], []
    with last.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
        errors = F.pixel_unshuffle(model.layers(inputs) - targets, model.scale)
    windows = F.unfold(seen[0], last.kernel_size, padding=last.kernel_size[0] // 2)
    windows = F.pad(windows.mT, (0, 1), value=1).unflatten(1, inputs.shape[2:])
    return windows, errors.movedim(1, -1)
