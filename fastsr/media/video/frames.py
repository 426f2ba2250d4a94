"""What the stages of a video job tell one another."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from av import Packet

from fastsr.media.video.colour import Colour, Mastering

Notify = Callable[[str], object]


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    time: float
    duration: float
    """Both in seconds."""


@dataclass(frozen=True)
class Step:
    """A picture, and the packets of other tracks that came before it."""

    packets: list[Packet]
    picture: Picture | None


@dataclass(frozen=True)
class Look:
    """How a video's pictures are to be shown. Its first frame decides."""

    width: int
    height: int
    aspect: Fraction
    """Of one pixel."""
    rate: Fraction
    time_base: Fraction
    depth: int
    colour: Colour
    mastering: Mastering
