"""The ops of `fastsr.ops` as layers."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from fastsr import ops
from fastsr.ops.attention import at_any_size, through_layers
from fastsr.ops.hooks import hooks_on

__all__ = ["ESA", "Conv3x3", "PixelShuffle", "RecursiveConv"]

Slope = float | Tensor | Literal["learn"] | None

_ESA_STRIDES, _ESA_PADDINGS = (1, 2, 1, 1, 1), (0, 0, 1, 0, 0)


class Conv3x3(nn.Conv2d):
    """``nn.Conv2d(in_channels, out_channels, 3, padding=1)`` and its activation in one kernel.

    `slope` multiplies negative results. It is None (no activation), a number (0 is ReLU), or a
    tensor with the first values of learnt slopes; ``"learn"`` starts one for each channel at 0.25,
    as ``nn.PReLU`` does.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        slope: Slope = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if not isinstance(bias, bool):  # nn.Conv2d has the kernel's size in this place
            raise TypeError(f"bias must be True or False, got {bias!r}")
        super().__init__(
            in_channels, out_channels, 3, padding=1, bias=bias, device=device, dtype=dtype
        )
        if isinstance(slope, str):
            if slope != "learn":
                raise ValueError(
                    f"slope must be None, a number, a tensor or 'learn', got {slope!r}"
                )
            slope = torch.full((out_channels,), 0.25)
        if isinstance(slope, Tensor):
            slope = nn.Parameter(slope.detach().to(self.weight, copy=True))
        self.slope = slope

    def forward(self, input: Tensor) -> Tensor:
        return ops.conv3x3(input, self.weight, self.bias, self.slope)

    def extra_repr(self) -> str:
        slope = "'learn'" if isinstance(self.slope, Tensor) else self.slope
        return (
            f"{self.in_channels}, {self.out_channels}, bias={self.bias is not None}, slope={slope}"
        )


class RecursiveConv(Conv3x3):
    """One `Conv3x3` applied `depth` times."""

    def __init__(
        self,
        channels: int,
        depth: int = 3,
        bias: bool = True,
        slope: Slope = "learn",
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(channels, channels, bias, slope, device, dtype)
        self.depth = depth

    def forward(self, input: Tensor) -> Tensor:
        return ops.recursive_conv(input, self.weight, self.bias, self.slope, self.depth)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, depth={self.depth}"


class ESA(nn.Module):
    """RepRFN's trimmed spatial attention, `width` channels wide, with its authors' keys."""

    def __init__(
        self, channels: int, width: int = 16, device: Any = None, dtype: torch.dtype | None = None
    ) -> None:
        super().__init__()
        where = {"device": device, "dtype": dtype}
        self.conv1 = nn.Conv2d(channels, width, 1, **where)
        self.conv2 = nn.Conv2d(width, width, 3, stride=2, **where)
        self.conv3 = nn.Conv2d(width, width, 3, padding=1, **where)
        self.conv_f = nn.Conv2d(width, width, 1, **where)
        self.conv4 = nn.Conv2d(width, channels, 1, **where)

    def forward(self, input: Tensor) -> Tensor:
        convs = self.conv1, self.conv2, self.conv3, self.conv_f, self.conv4
        built = zip(convs, _ESA_STRIDES, _ESA_PADDINGS, strict=True)
        if any(hooks_on(convs)) or not all(_is_as_built(*layer) for layer in built):
            return at_any_size(input, lambda x: through_layers(self, x))
        layers: list[Any] = [(conv.weight, conv.bias) for conv in convs]
        return ops.esa(input, *layers)


def _is_as_built(conv: nn.Conv2d, stride: int, padding: int) -> bool:
    """Whether its weight and bias say all that it does."""
    return (
        type(conv).forward is nn.Conv2d.forward
        and "forward" not in vars(conv)
        and (conv.stride, conv.padding) == ((stride, stride), (padding, padding))
        and (conv.dilation, conv.groups, conv.padding_mode) == ((1, 1), 1, "zeros")
    )


class PixelShuffle(nn.PixelShuffle):
    def __init__(self, scale: int) -> None:
        super().__init__(scale)

    def forward(self, input: Tensor) -> Tensor:
        return ops.pixel_shuffle(input, self.upscale_factor)
