"""RFN, the plain network from which Deng et al. (CVPRW 2023) derive RepRFN, and its ablations."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Literal, get_args

from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.models.base import Model
from fastsr.models.branches import conv3x3
from fastsr.ops.attention import SMALLEST_SIDE, through_layers

Residual = Literal["local", "global", "both", "none"]
Attention = Literal["full", "trimmed"]
SLOPE = 0.05


class ESA(nn.Module):
    """Enhanced spatial attention. The full form has three 3×3s after the pool, not one."""

    def __init__(self, channels: int, full: bool = False, width: int = 16) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, width, 1)
        self.conv_f = nn.Conv2d(width, width, 1)
        self.conv2 = nn.Conv2d(width, width, 3, stride=2)
        self.conv3: nn.Module = conv3x3(width, width)
        if full:
            self.conv3 = nn.Sequential(
                self.conv3, nn.ReLU(), conv3x3(width, width), nn.ReLU(), conv3x3(width, width)
            )
        self.conv4 = nn.Conv2d(width, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return through_layers(self, x)


class Trunk(Model):
    """The outline that RFN and RepRFN share, under the names in the authors' checkpoints."""

    min_size = SMALLEST_SIDE  # ESA's

    def build(self, channels: int, blocks: int, name: str, block: Callable[[], nn.Module]) -> None:
        self.fea_conv = conv3x3(3, channels)
        self.block_names = [f"{name}{index + 1}" for index in range(blocks)]
        for block_name in self.block_names:
            self.add_module(block_name, block())
        self.lr_conv = conv3x3(channels, channels)
        self.upsampler = nn.Sequential(
            OrderedDict(
                conv=conv3x3(channels, 3 * self.scale**2), shuffle=nn.PixelShuffle(self.scale)
            )
        )

    @property
    def blocks(self) -> list[nn.Module]:
        return [getattr(self, name) for name in self.block_names]

    def layers(self, x: Tensor) -> Tensor:
        shallow = deep = self.fea_conv(x)
        for block in self.blocks:
            deep = block(deep)
        return self.upsampler(self.lr_conv(deep) + shallow)


class RFB(nn.Module):
    def __init__(self, channels: int, residual: Residual, pointwise: bool, esa: Attention) -> None:
        super().__init__()
        self.residual = residual
        self.convs = nn.ModuleList(conv3x3(channels, channels) for _ in range(4))
        self.pointwise = nn.Conv2d(channels, channels, 1) if pointwise else None
        self.esa = ESA(channels, full=esa == "full")

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for conv in self.convs:
            y = F.leaky_relu(conv(y) + y if self.residual in ("local", "both") else conv(y), SLOPE)
        if self.residual in ("global", "both"):
            y = y + x
        return self.esa(y if self.pointwise is None else self.pointwise(y))


class RFN(Trunk):
    """Residual feature network.

    `residual` puts a shortcut round each 3×3 ("local", the paper's RFB1), round all four ("global",
    RFB2), both (RFB3) or none. `channels`, `pointwise` (the 1×1) and `esa` span the ablations.
    """

    def __init__(
        self,
        scale: int = 4,
        channels: int = 48,
        blocks: int = 4,
        residual: Residual = "global",
        pointwise: bool = True,
        esa: Attention = "full",
    ) -> None:
        if residual not in get_args(Residual):
            raise ValueError(f"residual must be one of {get_args(Residual)}, not {residual!r}")
        if esa not in get_args(Attention):
            raise ValueError(f"esa must be one of {get_args(Attention)}, not {esa!r}")
        super().__init__(
            scale=scale,
            channels=channels,
            blocks=blocks,
            residual=residual,
            pointwise=pointwise,
            esa=esa,
        )
        self.build(channels, blocks, "rfb", lambda: RFB(channels, residual, pointwise, esa))
