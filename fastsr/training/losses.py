"""Losses between a batch of results and their targets, both NCHW in [0, 1]."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def mse(result: Tensor, target: Tensor) -> Tensor:
    """In 8-bit levels. On [0, 1], the weight decay of PRCN's recipe would outweigh it."""
    return 255**2 * functional.mse_loss(result, target)


def charbonnier(result: Tensor, target: Tensor) -> Tensor:
    return ((result - target).square() + 1e-6).sqrt().mean()


def charbonnier_fft(result: Tensor, target: Tensor) -> Tensor:
    """RepRFN's loss: the second term is L1 between the unnormalised spectra."""
    return 0.9 * charbonnier(result, target) + 0.1 * torch.fft.fft2(result - target).abs().mean()


def patch_rmse(result: Tensor, target: Tensor) -> Tensor:
    """The mean of each patch's root mean square error, with luma counted again for its visibility.

    Within a patch it is MSE, which PSNR measures. Between patches it is L1, so that a hard patch
    does not drown the others.
    """
    error = result - target
    power = error.square().mean((1, 2, 3))
    if error.shape[1] == 3:
        red, green, blue = error.unbind(1)
        luma = 0.299 * red + 0.587 * green + 0.114 * blue
        power = 0.25 * power + 0.75 * luma.square().mean((1, 2))
    return (power + 1e-5).sqrt().mean() + _blemishes(error, target)


def _blemishes(error: Tensor, target: Tensor) -> Tensor:
    """Visible errors in patches of one colour.

    Zero padding tints the corners of a flat picture: plain to the eye, but too few pixels to move
    a mean.
    """
    flat = (target == target[..., :1, :1]).all((1, 2, 3))
    visible = (255 * error.abs() - 0.5).relu().square().sum((1, 2, 3))
    return 1e-4 * (flat * ((visible + 16).sqrt() - 4)).mean()


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": functional.l1_loss,
    "mse": mse,
    "charbonnier": charbonnier,
    "charbonnier+fft": charbonnier_fft,
    "patch-rmse": patch_rmse,
}
