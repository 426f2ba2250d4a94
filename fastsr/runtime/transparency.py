"""Keeps the colour under transparent pixels from leaking into the visible ones."""

import numpy as np

# Each step doubles the reach, to 31 px: further out, the networks hardly see a pixel.
_STEPS = (1, 2, 4, 8, 16)


def visible_colour(pixels: np.ndarray) -> np.ndarray:
    """HWC `pixels` less their alpha, with the visible edge drawn outwards where alpha is zero.

    Premultiplying would also hide the colour there, but the network would sharpen the edge against
    black while alpha stays smooth, which leaves a halo.
    """
    known = np.ascontiguousarray(pixels[..., -1] > 0)
    if known.all():
        return pixels[..., :-1]
    pixels = pixels.copy()
    # numpy moves a flat array of whole pixels several times as fast as it does channels.
    whole = pixels.view(f"S{pixels.shape[2] * pixels.itemsize}").reshape(-1)
    whole[~known.reshape(-1)] = b""
    width = known.shape[1]
    for step in _STEPS:
        early, late = slice(None, -step), slice(step, None)
        for origin, destination, offset in (
            (early, late, step * width),
            (late, early, -step * width),
            ((..., early), (..., late), step),
            ((..., late), (..., early), -step),
        ):
            reached = np.zeros_like(known)
            reached[destination] = known[origin] > known[destination]
            indices = np.flatnonzero(reached)
            whole[indices] = whole[indices - offset]
            known |= reached
    return pixels[..., :-1]
