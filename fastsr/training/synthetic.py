"""Generated content, as square HWC uint8 pictures: what photographs never show a network."""

import string
from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

_CHARACTERS = list(string.ascii_letters + string.digits + ".,:-+/()#    ")
_SUPERSAMPLING = 3


def drawing(size: int, rng: Generator) -> np.ndarray:
    """Shapes, strokes and lettering with smooth edges: a target like any photograph."""
    canvas = _draw(size * _SUPERSAMPLING, rng, thickest=6 * _SUPERSAMPLING, smooth_text=True)
    return np.asarray(canvas.reduce(_SUPERSAMPLING))


def harsh_pattern(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """An input that no reduction would yield: dither, aliased art, tiles, noise, flat colour."""
    if rng.random() < 0.5:
        saturated = rng.integers(-100, 356, size=3).clip(0, 255)
        return np.full_like(photo, saturated if rng.random() < 0.7 else _colour(rng))
    kinds = [_dither, _dither, _aliased, _aliased, _tiles, _tiles, _noise]
    pattern = kinds[rng.integers(len(kinds))](photo, rng)
    if rng.random() < 0.2:  # screenshots set such content beside smooth content
        seam = rng.integers(len(photo))
        pattern = np.concatenate([pattern[:seam], photo[seam:]])
    return pattern


def _colour(rng: Generator) -> tuple[int, ...]:
    """Pure colours, black and white above all, are far commoner in artwork than by chance."""
    choices = [rng.integers(2, size=1) * 255, rng.integers(2, size=3) * 255]
    choices += [rng.integers(256, size=1), rng.integers(256, size=3)]
    return tuple(np.resize(choices[rng.choice(4, p=[0.35, 0.15, 0.1, 0.4])], 3).tolist())


def _palette(rng: Generator) -> np.ndarray:
    pair = [(0, 0, 0), (255, 255, 255)] if rng.random() < 0.5 else [_colour(rng), _colour(rng)]
    return rng.permutation(np.array(pair, np.uint8))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _draw(size: int, rng: Generator, thickest: int, smooth_text: bool) -> Image.Image:
    paper, ink = (tuple(colour) for colour in _palette(rng).tolist())
    canvas = Image.new("RGB", (size, size), paper)
    pen = ImageDraw.Draw(canvas)
    pen.fontmode = "L" if smooth_text else "1"
    lettered = rng.random() < 0.5
    for _ in range(rng.integers(3) if lettered else rng.integers(4, 16)):
        points = rng.uniform(-0.3 * size, 1.3 * size, (3, 2))
        box = np.sort(points[:2], axis=0).ravel().tolist()
        width, shape = int(rng.integers(1, thickest + 1)), rng.integers(4)
        if shape == 0:
            pen.line(points.ravel().tolist(), _colour(rng), width)
        elif shape == 1:
            pen.polygon(points.ravel().tolist(), _colour(rng))
        else:
            outline = pen.ellipse if shape == 2 else pen.rectangle
            outline(box, _colour(rng) if rng.random() < 0.5 else None, _colour(rng), width)
    if lettered:
        height = int(rng.integers(4, 9) * max(thickest // 2, 2))
        for top in range(-int(rng.integers(height)), size, height + int(rng.integers(height // 2))):
            line = "".join(rng.choice(_CHARACTERS, 2 * size // height + 2))
            pen.text((-int(rng.integers(height)), top), line, ink, _font(height))
    return canvas


def _aliased(photo: np.ndarray, rng: Generator) -> np.ndarray:
    return np.asarray(_draw(len(photo), rng, thickest=2, smooth_text=rng.random() < 0.25))


def _dither(photo: np.ndarray, rng: Generator) -> np.ndarray:
    tones = np.clip(photo + rng.uniform(-80, 80), 0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        planes = [np.asarray(band.convert("1")) for band in Image.fromarray(tones).split()]
        dots = np.stack(planes, axis=-1).astype(np.uint8)
    else:
        side = rng.choice([2, 3, 4, 8])
        screen = (rng.permutation(side * side).reshape(side, side, 1) + 0.5) * 255 / side**2
        dots = (tones > _repeat(screen, len(photo))).astype(np.uint8)
    return dots * 255 if rng.random() < 0.3 else _palette(rng)[dots[..., 1]]


def _tiles(photo: np.ndarray, rng: Generator) -> np.ndarray:
    cell = (
        np.eye(2, dtype=int)
        if rng.random() < 0.4
        else rng.integers(2, size=[*rng.integers(1, 6, 2)])
    )
    zoom = rng.choice([1, 1, 1, 2, 2, 3, 4])
    return _repeat(_palette(rng)[cell.repeat(zoom, 0).repeat(zoom, 1)], len(photo))


def _repeat(cell: np.ndarray, size: int) -> np.ndarray:
    return np.tile(cell, (size // cell.shape[0] + 1, size // cell.shape[1] + 1, 1))[:size, :size]


def _noise(photo: np.ndarray, rng: Generator) -> np.ndarray:
    shape = (*photo.shape[:2], rng.choice([1, 3]))
    ground = photo if rng.random() < 0.5 else np.full_like(photo, 128)
    strength = np.exp(rng.uniform(np.log(30), np.log(500)))
    return np.clip(ground + rng.normal(0, strength, shape), 0, 255).astype(np.uint8)
