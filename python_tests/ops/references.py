"""Each op in plain torch, as a user would write it."""

import torch
from torch.nn import functional as F


def conv3x3(x, weight, bias=None, slope=None):
    y = F.conv2d(x, weight, bias, padding=1)
    if slope is None:
        return y
    return F.prelu(y, slope) if isinstance(slope, torch.Tensor) else F.leaky_relu(y, slope)


def recursive_conv(x, weight, bias, slope, depth):
    for _ in range(depth):
        x = conv3x3(x, weight, bias, slope)
    return x


def esa(x, conv1, conv2, conv3, conv_f, conv4):
    height, width = x.shape[2:]
    if min(height, width) < 15:
        padded = F.pad(x, (0, max(15 - width, 0), 0, max(15 - height, 0)), "replicate")
        return esa(padded, conv1, conv2, conv3, conv_f, conv4)[..., :height, :width]
    a = F.conv2d(x, *conv1)
    context = F.conv2d(F.max_pool2d(F.conv2d(a, *conv2, stride=2), 7, 3), *conv3, padding=1)
    context = F.interpolate(context, (height, width), mode="bilinear")
    return x * torch.sigmoid(F.conv2d(context + F.conv2d(a, *conv_f), *conv4))


def pixel_shuffle(x, scale):
    return F.pixel_shuffle(x, scale)


def layer(inputs, outputs, size=3):
    """A random weight and bias that keep activations near 1."""
    weight = torch.randn(outputs, inputs, size, size) / (size * inputs**0.5)
    return weight, torch.randn(outputs) / 4


def esa_layers(channels, width=16):
    sizes = (channels, width, 1), (width, width), (width, width), (width, width, 1)
    return *(layer(*size) for size in sizes), layer(width, channels, 1)
