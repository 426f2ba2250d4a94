"""The engine's kernels as differentiable torch ops."""

from fastsr.ops import network  # noqa: F401  (registers the op that exported programs call)
from fastsr.ops.attention import esa
from fastsr.ops.convolution import conv3x3, recursive_conv
from fastsr.ops.shuffle import pixel_shuffle

__all__ = ["conv3x3", "esa", "pixel_shuffle", "recursive_conv"]
