"""Building graphs by hand or at random, and running them on the engine and in torch."""

import numpy as np
import torch
from hypothesis import strategies as st

from fastsr.ops.interpreter import interpret
from fastsr.runtime import graph as g
from fastsr.runtime.engine import build_network, view


class Builder:
    """A graph under construction, with seeded weights that keep values near 1."""

    def __init__(self, channels):
        self.channels, self.nodes, self.weights = [channels], [], {}
        self.random = np.random.default_rng(0)

    def add(self, node, channels=None):
        self.nodes.append(node)
        self.channels.append(channels or self.channels[node.inputs[0]])
        return len(self.nodes)

    def weight(self, *shape, scale=1.0):
        name = f"w{len(self.weights)}"
        self.weights[name] = (self.random.standard_normal(shape) * scale).astype(np.float32)
        return name

    def conv(self, value, channels, size=(3, 3), groups=1, bias=True, **geometry):
        inputs = self.channels[value] // groups
        weight = self.weight(channels, inputs, *size, scale=(inputs * size[0] * size[1]) ** -0.5)
        geometry.setdefault("padding", (size[0] // 2, size[1] // 2))
        bias = self.weight(channels, scale=0.2) if bias else None
        return self.add(g.Conv((value,), weight, bias, groups=groups, **geometry), channels)

    def concat(self, *values):
        return self.add(g.Concat(values), sum(self.channels[value] for value in values))

    def shuffle(self, value, scale):
        return self.add(g.PixelShuffle((value,), scale), self.channels[value] // scale**2)

    def attention(self, value, width=None, biases=(True, True)):
        """Like ESA: a pooled map, resized to the whole picture, gates the value.

        With a `width` it also has ESA's 1×1 convolutions, which the CPU folds.
        """
        small = self.conv(value, 5, stride=(2, 2))
        small = self.conv(self.add(g.MaxPool((small,), 3, 2)), width or self.channels[value])
        context = self.add(g.Resize((small, value), "bilinear"))
        if width:
            inner = self.conv(self.conv(value, width, (1, 1)), width, (1, 1), bias=biases[0])
            summed = self.add(g.Add((context, inner)))
            context = self.conv(summed, self.channels[value], (1, 1), bias=biases[1])
        return self.add(g.Multiply((value, self.add(g.Sigmoid((context,))))))

    @property
    def graph(self):
        return g.Graph(self.channels[0], tuple(self.nodes))

    def network(self):
        return build_network(self.graph, self.weights)

    def reference(self, x):
        weights = [torch.from_numpy(self.weights[name]) for name in self.graph.weight_names]
        return interpret(self.graph, torch.from_numpy(x.copy()), weights).numpy()

    def __repr__(self):
        return repr(self.graph)


def small_network(channels=20):
    b = Builder(3)
    first = b.conv(0, channels)
    body = b.conv(b.add(g.LeakyRelu((b.conv(first, channels),), 0.1)), channels)
    b.shuffle(b.conv(b.attention(b.add(g.Add((body, first))), 8), 12), 2)
    return b


def picture(*shape):
    return np.random.default_rng(1).random(shape, dtype=np.float32)


def run(network, x, threads=2, fast=False, out=None, dtype=np.float32, progress=None):
    if out is None:
        out = np.empty((len(x), *network.output_shape(*x.shape[2:])), dtype)
    network.run(view(x), view(out), threads, fast, progress)
    return out


def assert_close(result, expected, tolerance=3e-5):
    assert result.shape == expected.shape
    assert np.abs(result - expected).max() <= tolerance * max(1, np.abs(expected).max())


widths = st.sampled_from([1, 3, 4, 7, 16, 17, 33, 49, 68])


def _activation(draw, b, x):
    count = draw(st.sampled_from([1, b.channels[x]]))
    constants = tuple(b.random.standard_normal(count).tolist())
    choices = [g.LeakyRelu((x,), -1.3), g.PRelu((x,), b.weight(count)), g.Clamp((x,), -0.3, 0.6)]
    choices += [kind((x,)) for kind in (g.Sigmoid, g.Silu, g.Tanh, g.Gelu)]
    return b.add(draw(st.sampled_from([*choices, g.Affine((x,), constants, constants[::-1])])))


def _gate(b, x, other):
    centred = b.add(g.Affine((b.add(g.Sigmoid((x,))),), shift=(-0.5,)))
    return b.add(g.Multiply((b.add(g.Add((x, other))), centred)))


@st.composite
def networks(draw):
    """Random graphs of every primitive, with shared, dead and late-used values."""
    b = Builder(draw(widths))
    level = [0]  # the values that have the present size
    for _ in range(draw(st.integers(0, 9))):
        x, other = level[-1], draw(st.sampled_from(level))
        kinds = ["conv", "conv", "act", "act", "join", "gate", "concat", "attend", "enlarge"]
        kind = draw(st.sampled_from(kinds))
        if kind in ("join", "gate") and b.channels[x] != b.channels[other]:
            x = b.conv(x, b.channels[other])
        if kind == "conv":
            size = draw(st.sampled_from([(3, 3), (3, 3), (1, 1), (1, 1), (5, 3)]))
            level.append(b.conv(draw(st.sampled_from([x, other])), draw(widths), size))
        elif kind == "act":
            level.append(_activation(draw, b, x))
        elif kind == "join":
            level.append(b.add(draw(st.sampled_from([g.Add, g.Multiply]))((other, x))))
        elif kind == "gate":
            level.append(_gate(b, x, other))
        elif kind == "concat":
            level.append(b.concat(other, x))
        elif kind == "attend":
            level.append(b.attention(x, draw(st.none() | widths)))
        elif 0 in level:
            scale = draw(st.integers(1, 4))
            mode = draw(st.sampled_from(["nearest", "bilinear", "bicubic"]))
            shuffled = b.shuffle(b.conv(x, b.channels[other] * scale**2, (1, 1)), scale)
            level = [shuffled, b.add(g.Resize((other,), mode, scale))]
            level.append(b.add(g.Add(tuple(level))))
    return b
