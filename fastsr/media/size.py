"""The size that the user wants a result to have."""

import math
from dataclasses import dataclass

DEFAULT_SCALE = 4


@dataclass(frozen=True)
class Size:
    """A factor, a width or a height, always in the source's proportions; or the model's scale."""

    scale: float | None = None
    width: int | None = None
    height: int | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}: proportions are kept")
        for name, value in given.items():
            if not 0 < value < 2**31:
                raise ValueError(f"{name} must be positive and under 2³¹, not {value}")

    def factor(self, width: int, height: int, default: float = DEFAULT_SCALE) -> float:
        """How much a `width` × `height` source grows; `default` where nothing was asked."""
        if self.width:
            return self.width / width
        if self.height:
            return self.height / height
        return self.scale or default

    def of(self, width: int, height: int, model_scale: int) -> tuple[int, int]:
        """The result's width and height."""
        factor = self.factor(width, height, model_scale)
        return max(1, math.floor(width * factor + 0.5)), max(1, math.floor(height * factor + 0.5))

    def tag(self, model_scale: int) -> str:
        """What sets a result's name apart from its source's: "_x4", "_w1920" or "_h1080"."""
        if self.width:
            return f"_w{self.width}"
        if self.height:
            return f"_h{self.height}"
        return f"_x{self.scale or model_scale:g}"
