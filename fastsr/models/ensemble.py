"""The ×8 self-ensemble, which the papers mark with a plus."""

import torch
from torch import Tensor, nn


class SelfEnsemble(nn.Module):
    """The mean of what `model` makes of the eight flips and rotations, each turned back."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.training = model.training

    def forward(self, x: Tensor) -> Tensor:
        return (self._over_flips(x) + self._over_flips(x.mT).mT) / 2

    def _over_flips(self, x: Tensor) -> Tensor:
        total = self.model(x)
        for axes in ([2], [3], [2, 3]):
            total = total + torch.flip(self.model(torch.flip(x, axes)), axes)
        return total / 4
