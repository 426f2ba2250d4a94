"""PRCN, the piecewise-recursive convolutional network for faces."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.models.base import Model
from fastsr.ops.interpreter import bicubic


class Layer(nn.Module):
    """Convolution, PReLU and, in training, dropout."""

    def __init__(self, inputs: int, outputs: int, size: int, dropout: float) -> None:
        super().__init__()
        self.conv = _he_conv(inputs, outputs, size)
        self.prelu = nn.PReLU(outputs, init=0)
        self.dropout = dropout

    def forward(self, x: Tensor) -> Tensor:
        y = self.prelu(self.conv(x))
        return F.dropout(y, self.dropout) if self.training and self.dropout else y


def _he_conv(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    conv.bias = nn.Parameter(torch.zeros(outputs))
    return conv


class Piece(nn.Module):
    """A 3×3, then another applied `depth` times. Both results go to the reconstruction."""

    def __init__(self, inputs: int, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.entry = Layer(inputs, width, 3, dropout)
        self.recursive = Layer(width, width, 3, dropout)
        self.depth = depth

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        first = last = self.entry(x)
        for _ in range(self.depth):
            last = self.recursive(last)
        return first, last


class PRCN(Model):
    """Works on N1HW luma: BT.601 studio range, divided by 255. The paper's dropout is 0.2."""

    colour = "luma"

    def __init__(
        self,
        scale: int = 4,
        widths: Sequence[int] = (96, 68, 49, 32),
        depth: int = 3,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(scale=scale, widths=list(widths), depth=depth, dropout=dropout)
        self.pieces = nn.ModuleList(
            Piece(inputs, width, depth, dropout) for inputs, width in pairwise([1, *widths])
        )
        features = 2 * sum(widths)
        self.path_a = Layer(features, 64, 1, dropout)
        self.path_b = nn.Sequential(Layer(features, 32, 1, dropout), Layer(32, 32, 3, dropout))
        self.last = _he_conv(64 + 32, scale**2, 1)

    def layers(self, x: Tensor) -> Tensor:
        kept = [x]
        for piece in self.pieces:
            kept += piece(kept[-1])
        features = torch.cat(kept[1:], 1)
        paths = torch.cat([self.path_a(features), self.path_b(features)], 1)
        return F.pixel_shuffle(self.last(paths), self.scale) + bicubic(x, self.scale)
