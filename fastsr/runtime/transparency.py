"""Keeps the colour under transparent pixels from leaking into the visible ones."""

import numpy as np

# Each step doubles the reach, to 31 px: further out, the networks hardly see a pixel.
_STEPS = (1, 2, 4, 8, 16)


def extend_visible(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Replace the HWC `colour` where the HW `alpha` is zero by the visible edge, drawn outwards.

    Premultiplying would also hide that colour, but the network would sharpen the edge against
    black while alpha stays smooth, which leaves a halo.
    """
    known = alpha > 0
    if known.all():
        return colour
    colour = colour * known[..., None]
    across = colour.swapaxes(0, 1), known.T
    for step in _STEPS:
        for pixels, filled in ((colour, known), across):
            _spread_down(pixels, filled, step)
            _spread_down(pixels[::-1], filled[::-1], step)
    return colour


def _spread_down(pixels: np.ndarray, filled: np.ndarray, step: int) -> None:
    reached = filled[:-step] & ~filled[step:]
    where = reached.nonzero()
    pixels[step:][where] = pixels[:-step][where]
    filled[step:] |= reached
