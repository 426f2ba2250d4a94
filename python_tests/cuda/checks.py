from contextlib import contextmanager

import torch

from fastsr.ops.interpreter import interpret
from fastsr.ops.network import run_network

# Of the largest expected value.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
LAYOUTS = [torch.contiguous_format, torch.channels_last]


@contextmanager
def fp32_precision(name):
    settings = torch.backends.cudnn.conv
    before, settings.fp32_precision = settings.fp32_precision, name
    try:
        yield
    finally:
        settings.fp32_precision = before


def error(actual, expected):
    assert actual.shape == expected.shape
    return ((actual.cpu().double() - expected).abs().max() / expected.abs().max().clamp(1)).item()


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1)).to(dtype)


def graph_error(built, x, device):
    """Of a Builder's graph on `device`, against torch in float64."""
    graph = built.graph
    weights = [torch.from_numpy(built.weights[name]) for name in graph.weight_names]
    actual = run_network(graph, x.to(device), [w.to(device) for w in weights])
    assert actual.dtype == x.dtype
    return error(actual, interpret(graph, x.cpu().double(), [w.double() for w in weights]))


def assert_graph_matches(built, x, device):
    assert graph_error(built, x, device) <= TOLERANCES[x.dtype]
