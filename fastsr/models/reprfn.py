"""RepRFN: Deng, Yuan, Deng and Lu, "Reparameterized Residual Feature Network for Lightweight Image
Super-Resolution", CVPRW 2023. Parameters have the names that the authors' checkpoints give them.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.models.branches import Branches, conv3x3
from fastsr.models.rfn import ESA, SLOPE, Trunk

SOBEL_X = ((1, 0, -1), (2, 0, -2), (1, 0, -1))
SOBEL_Y = ((1, 2, 1), (0, 0, 0), (-1, -2, -1))
LAPLACIAN = ((0, 1, 0), (1, -4, 1), (0, 1, 0))


class EdgeBranch(nn.Module):
    """A 1×1 convolution (`k0`, `b0`), then a fixed depthwise filter with a learnt strength."""

    mask: Tensor

    def __init__(self, channels: int, mask: tuple[tuple[int, ...], ...]) -> None:
        super().__init__()
        pointwise: Any = nn.Conv2d(channels, channels, 1)
        self.k0, self.b0 = pointwise.weight, pointwise.bias
        self.scale = nn.Parameter(1e-3 * torch.randn(channels, 1, 1, 1))
        self.bias = nn.Parameter(1e-3 * torch.randn(channels))
        self.register_buffer("mask", torch.tensor(mask).to(self.k0).repeat(channels, 1, 1, 1))

    def merge(self) -> tuple[Tensor, Tensor]:
        depthwise = self.scale * self.mask
        return self.k0 * depthwise, self.b0 * depthwise.sum((1, 2, 3)) + self.bias


class RepBlock(Branches):
    """The sum of nine branches; the ninth is the identity."""

    fused_name = "rbr_reparam"

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)
        self.rbr_3x3_branch = conv3x3(channels, channels)
        self.rbr_3x1_branch = nn.Conv2d(channels, channels, (3, 1), padding=(1, 0))
        self.rbr_1x3_branch = nn.Conv2d(channels, channels, (1, 3), padding=(0, 1))
        self.rbr_1x1_branch = nn.Conv2d(channels, channels, 1)
        self.rbr_1x1_3x3_branch_1x1 = nn.Conv2d(channels, 2 * channels, 1, bias=False)
        self.rbr_1x1_3x3_branch_3x3 = nn.Conv2d(2 * channels, channels, 3, padding=1, bias=False)
        self.rbr_conv1x1_sbx_branch = EdgeBranch(channels, SOBEL_X)
        self.rbr_conv1x1_sby_branch = EdgeBranch(channels, SOBEL_Y)
        self.rbr_conv1x1_lpl_branch = EdgeBranch(channels, LAPLACIAN)

    def merge(self) -> tuple[Tensor, Tensor]:
        convs: Any = (
            self.rbr_3x3_branch,
            self.rbr_3x1_branch,
            self.rbr_1x3_branch,
            self.rbr_1x1_branch,
        )
        edges = (
            self.rbr_conv1x1_sbx_branch,
            self.rbr_conv1x1_sby_branch,
            self.rbr_conv1x1_lpl_branch,
        )
        widen, narrow = self.rbr_1x1_3x3_branch_1x1.weight, self.rbr_1x1_3x3_branch_3x3.weight
        identity = torch.eye(len(narrow), dtype=narrow.dtype, device=narrow.device)
        terms = [(_as_3x3(conv.weight), conv.bias) for conv in convs]
        terms += [edge.merge() for edge in edges]
        weights, biases = zip(*terms, strict=True)
        chain = torch.einsum("omyx,mi->oiyx", narrow, widen.flatten(1))
        weight = sum(weights, _as_3x3(identity[..., None, None])) + chain
        return weight, torch.stack(biases).sum(0)


def _as_3x3(kernel: Tensor) -> Tensor:
    rows, columns = (3 - kernel.shape[2]) // 2, (3 - kernel.shape[3]) // 2
    return F.pad(kernel, (columns, columns, rows, rows))


class RepRFB(nn.Module):
    def __init__(self, channels: int, plain: bool) -> None:
        super().__init__()
        self.repblock1, self.repblock2, self.repblock3 = (
            RepBlock.plain(channels, channels) if plain else RepBlock(channels) for _ in range(3)
        )
        self.conv3 = conv3x3(channels, channels)
        self.esa = ESA(channels)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for conv in (self.repblock1, self.repblock2, self.repblock3, self.conv3):
            y = F.leaky_relu(conv(y), SLOPE)
        return self.esa(y + x)


class RepRFN(Trunk):
    """Reparameterised residual feature network, in its nine-branch training form.

    With `plain`, single 3×3s stand for the branches: what `fuse` returns or, trained that way, the
    paper's RepRFN-P.
    """

    def __init__(
        self, scale: int = 4, channels: int = 48, blocks: int = 4, plain: bool = False
    ) -> None:
        super().__init__(scale=scale, channels=channels, blocks=blocks, plain=plain)
        self.build(channels, blocks, "reprfb", lambda: RepRFB(channels, plain))
