"""The gradient of conv3x3, which unlike the other ops' does not run torch's layer again."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Conv3x3Gradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Tensor], *arguments: Any) -> Tensor:
        x, weight, bias, slopes, ctx.slope = arguments
        y = run()
        keeps_signs = ctx.slope is not None and ctx.slope >= 0
        ctx.save_for_backward(x, weight, bias, slopes, y if keeps_signs else None)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, weight, bias, slopes, y = ctx.saved_tensors
        x, grad_slopes = x.to(grad.dtype), None
        if y is None and (slopes is not None or ctx.slope is not None):
            y = torch.ops.fastsr.conv3x3(x, weight, bias, None, None)
        if slopes is not None:
            per_channel = slopes.view(-1, 1, 1).to(grad.dtype)
            grad_slopes = (grad * y.clamp(max=0)).sum_to_size(per_channel.shape).view_as(slopes)
            grad = torch.where(y > 0, grad, grad * per_channel)
        elif y is not None:
            grad = torch.ops.aten.leaky_relu_backward(grad, y, ctx.slope, False)
        linear = _linear_gradients(x, weight, grad, ctx.needs_input_grad[1:4])
        return None, *linear, grad_slopes, None


def _linear_gradients(x: Tensor, weight: Tensor, grad: Tensor, wanted: Any) -> Any:
    """For the input, the weight and the bias."""
    weight, ones = weight.to(grad.dtype), (1, 1)
    return torch.ops.aten.convolution_backward(
        grad, x, weight, weight.shape[:1], ones, ones, ones, False, (0, 0), 1, wanted
    )
