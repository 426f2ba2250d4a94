"""Linear branches that help a network train, and merge into one 3×3 convolution."""

from collections import OrderedDict
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.models.computed_weights import recompute


class Branches(nn.Module):
    """Runs as one convolution: merging is linear, so the gradients are those of the branches."""

    fused_name: ClassVar[str]
    """What published checkpoints call the merged convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs

    def merge(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the one convolution."""
        raise NotImplementedError

    @classmethod
    def plain(cls, inputs: int, outputs: int) -> nn.Sequential:
        """The deployed form, untrained."""
        return nn.Sequential(OrderedDict({cls.fused_name: conv3x3(inputs, outputs)}))

    def merged(self) -> tuple[Tensor, Tensor]:
        # Autocast would round each branch before the sum.
        with torch.autocast(next(self.parameters()).device.type, enabled=False):
            recompute(self)
            return self.merge()

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, *self.merged(), padding=1)

    def outline(self) -> nn.Sequential:
        """The deployed form without values, which costs no memory and no random numbers."""
        with torch.device("meta"):
            return self.plain(self.inputs, self.outputs).train(self.training)

    def fuse(self) -> nn.Sequential:
        weight, bias = self.merged()
        fused = self.outline()
        state = {"weight": weight.detach().contiguous(), "bias": bias.detach()}
        fused[0].load_state_dict(state, assign=True)
        return fused


def conv3x3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)
