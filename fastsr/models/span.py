"""SPAN, the swift parameter-free attention network (Wan et al.), under its published names."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.fx import Proxy
from torch.nn import functional as F

from fastsr.models.base import Model
from fastsr.models.branches import Branches, conv3x3

MEAN = (0.4488, 0.4371, 0.4040)
NO_NORM = "no_norm"


class Chain(Branches):
    """1×1, 3×3 and 1×1 in a row, on an input that is padded first, beside a 1×1 shortcut."""

    fused_name = "eval_conv"

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.sk = nn.Conv2d(inputs, outputs, 1)
        self.conv = nn.ModuleList(
            [
                nn.Conv2d(inputs, 2 * inputs, 1),
                nn.Conv2d(2 * inputs, 2 * outputs, 3),
                nn.Conv2d(2 * outputs, outputs, 1),
            ]
        )

    def merge(self) -> tuple[Tensor, Tensor]:
        convs: list[Any] = [*self.conv, self.sk]
        first, middle, last, shortcut = convs
        widen, narrow = first.weight.flatten(1), last.weight.flatten(1)
        weight = torch.einsum("on,nmyx,mi->oiyx", narrow, middle.weight, widen)
        bias = narrow @ (middle.weight.sum((2, 3)) @ first.bias + middle.bias) + last.bias
        return weight + F.pad(shortcut.weight, (1, 1, 1, 1)), bias + shortcut.bias


def _conv(inputs: int, outputs: int, plain: bool) -> nn.Module:
    return Chain.plain(inputs, outputs) if plain else Chain(inputs, outputs)


def _normalised(x: Tensor) -> Tensor:
    mean = torch.tensor(MEAN) if isinstance(x, Proxy) else x.new_tensor(MEAN)
    return (x - mean.view(3, 1, 1)) * 255


class SPAB(nn.Module):
    def __init__(self, channels: int, plain: bool) -> None:
        super().__init__()
        self.c1_r, self.c2_r, self.c3_r = (_conv(channels, channels, plain) for _ in range(3))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The block's result, and its first activation."""
        first = F.silu(self.c1_r(x))
        y = self.c3_r(F.silu(self.c2_r(first)))
        return (y + x) * (torch.sigmoid(y) - 0.5), first


class SPAN(Model):
    """With `plain`, single 3×3s stand for the training form's chains.

    With `normalise`, the input is centred and multiplied by 255; the output never is.
    """

    def __init__(
        self, scale: int = 4, channels: int = 48, normalise: bool = True, plain: bool = False
    ) -> None:
        super().__init__(scale=scale, channels=channels, normalise=normalise, plain=plain)
        self.normalise = normalise
        self.conv_1 = _conv(3, channels, plain)
        self.block_1, self.block_2, self.block_3, self.block_4, self.block_5, self.block_6 = (
            SPAB(channels, plain) for _ in range(6)
        )
        self.conv_cat = nn.Conv2d(4 * channels, channels, 1)
        self.conv_2 = _conv(channels, channels, plain)
        self.upsampler = nn.Sequential(conv3x3(channels, 3 * scale**2), nn.PixelShuffle(scale))

    def layers(self, x: Tensor) -> Tensor:
        shallow = self.conv_1(_normalised(x) if self.normalise else x)
        early = deep = self.block_1(shallow)[0]
        for block in (self.block_2, self.block_3, self.block_4, self.block_5, self.block_6):
            deep, late = block(deep)
        features = torch.cat([shallow, self.conv_2(deep), early, late], 1)
        return self.upsampler(self.conv_cat(features))

    # As in the authors' checkpoints, a key that holds no weight tells that `normalise` is off.

    @classmethod
    def from_state(cls, config: dict[str, Any], state: dict[str, Tensor]) -> Self:
        marker = {} if config.get("normalise", True) else {NO_NORM: torch.zeros(1)}
        return super().from_state(config, state | marker)

    def _save_to_state_dict(self, state: dict[str, Tensor], prefix: str, *options: Any) -> None:
        super()._save_to_state_dict(state, prefix, *options)
        if not self.normalise:
            state[prefix + NO_NORM] = torch.zeros(1)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *options: Any) -> None:
        if not self.normalise:
            state.pop(prefix + NO_NORM, None)
        super()._load_from_state_dict(state, prefix, *options)
