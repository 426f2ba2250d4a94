"""Small models and pictures for the tests of files and folders. None needs torch."""

import numpy as np
import pyvips
from PIL import Image

from fastsr import Upscaler
from fastsr.runtime.graph import Add, Conv, Graph, PixelShuffle, Resize
from fastsr.runtime.model_file import SavedModel


def sharpener(scale=2, seed=0):
    """Bicubic plus a seeded detail that depends on direction and leaves flat colours alone."""
    weight = np.random.default_rng(seed).normal(0, 0.02, (3 * scale**2, 3, 3, 3))
    weight -= weight.mean((2, 3), keepdims=True)
    nodes = (
        Conv((0,), "weight", padding=(1, 1)),
        PixelShuffle((1,), scale),
        Resize((0,), "bicubic", scale),
        Add((2, 3)),
    )
    return SavedModel(Graph(3, nodes), {"weight": weight.astype(np.float32)}, "Test", {}, scale)


def enlarged(pixels, scale=2):
    return Upscaler(sharpener(scale), "cpu")(np.asarray(pixels))


def scene(height=20, width=28, channels=3, dtype=np.uint8, seed=0):
    """Smooth enough to survive lossy formats, with no symmetry."""
    rows, columns = np.mgrid[:height, :width]
    waves = np.random.default_rng(seed).uniform(-0.2, 0.2, (3, channels))
    phase = rows[..., None] * waves[0] + columns[..., None] * waves[1] + 15 * waves[2]
    values = 0.5 + 0.4 * np.sin(phase)
    values = values if dtype == np.float32 else (values * np.iinfo(dtype).max).round()
    return values.astype(dtype)[..., 0 if channels == 1 else slice(None)]


def save(path, pixels=None, format=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(scene() if pixels is None else pixels)
    image.save(path, format, subsampling="4:4:4", **options)
    return path


def load(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


def load_deep(path):
    """Pillow drops the low byte of 16-bit colour."""
    return pyvips.Image.new_from_buffer(path.read_bytes(), "").numpy()


def distance(a, b):
    """The mean absolute difference, in levels."""
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
