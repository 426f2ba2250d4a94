"""A small seeded network with every primitive, for checking one back end against another."""

import math

import numpy as np

from fastsr.runtime import graph as g


def probe() -> tuple[g.Graph, dict[str, np.ndarray], np.ndarray]:
    """Return a graph, its weights and a ragged picture. Every branch shows in the result."""
    random = np.random.default_rng(0)
    nodes: list[g.Node] = []
    weights: dict[str, np.ndarray] = {"slopes": random.uniform(-1.5, 1.5, 48).astype(np.float32)}

    def add(node: g.Node) -> int:
        nodes.append(node)
        return len(nodes)

    def conv(x: int, inputs: int, outputs: int, size: int, stride: int = 1) -> int:
        name, shape = str(len(nodes)), (outputs, inputs, size, size)
        weights[name] = random.standard_normal(shape, np.float32) / math.sqrt(inputs * size**2)
        weights[f"{name}.bias"] = random.standard_normal(outputs, np.float32) / 4
        return add(g.Conv((x,), name, f"{name}.bias", (stride, stride), (size // 2, size // 2)))

    centred = add(g.Affine((0,), (4.0, 3.0, 2.0), (-2.0, -1.5, -1.0)))
    features = add(g.PRelu((conv(centred, 3, 48, 3),), "slopes"))
    wide = add(g.Gelu((conv(features, 48, 101, 1),)))
    # These weights are too many to stay in shared memory.
    body = add(g.Add((add(g.Silu((conv(wide, 101, 48, 3),))), features)))

    pooled = add(g.MaxPool((conv(body, 48, 7, 3, stride=2),), 3, 2))
    spread = add(g.Resize((add(g.Clamp((pooled,), 0.0, 1.5)), 0), "bilinear"))
    attention = add(g.Sigmoid((conv(add(g.Concat((spread, body))), 55, 48, 1),)))
    detail = add(g.Tanh((conv(add(g.Multiply((attention, body))), 48, 12, 3),)))

    add(g.Add((add(g.PixelShuffle((detail,), 2)), add(g.Resize((0,), "bicubic", 2)))))
    return g.Graph(3, tuple(nodes)), weights, random.integers(0, 256, (1, 3, 19, 35), np.uint8)
