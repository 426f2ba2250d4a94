"""Real-ESRGAN's SRVGGNetCompact (Wang et al., 2021), under the names in its checkpoints."""

from torch import Tensor, nn
from torch.nn import functional as F

from fastsr.models.base import Model
from fastsr.models.branches import conv3x3


class Compact(Model):
    """A first 3×3, `depth` more, each with PReLU, and a last that corrects nearest-neighbour."""

    def __init__(self, scale: int = 4, channels: int = 64, depth: int = 16) -> None:
        super().__init__(scale=scale, channels=channels, depth=depth)
        self.body = nn.Sequential()
        for inputs in [3] + [channels] * depth:
            self.body.extend([conv3x3(inputs, channels), nn.PReLU(channels)])
        self.body.append(conv3x3(channels, 3 * scale**2))

    def layers(self, x: Tensor) -> Tensor:
        detail = F.pixel_shuffle(self.body(x), self.scale)
        return detail + F.interpolate(x, scale_factor=self.scale, mode="nearest")
