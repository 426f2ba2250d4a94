import pytest
import torch
from torch.testing import assert_close

from fastsr.ops.interpreter import interpret
from fastsr.ops.network import run_network
from fastsr.runtime import graph as g
from python_tests.ops.references import layer

GRAPH = g.Graph(
    2,
    (
        g.Conv((0,), "first", "bias", padding=(1, 1)),
        g.Silu((1,)),
        g.Conv((2,), "second", "bias", padding=(1, 1)),
        g.PixelShuffle((3,), 2),
        g.Resize((0,), "bicubic", 2),
        g.Add((4, 5)),
    ),
)


def inputs():
    torch.manual_seed(0)
    tensors = torch.rand(2, 2, 5, 7), *layer(2, 8), layer(8, 8)[0]
    return [t.requires_grad_() for t in tensors]


def test_values_and_gradients():
    x, *weights = inputs()
    weights[0].requires_grad_(False)
    ours, plain = run_network(GRAPH, x, weights), interpret(GRAPH, x, weights)
    assert_close(ours, plain)
    grad = torch.randn_like(plain)
    assert_close(*(torch.autograd.grad(y, [x, *weights[1:]], grad) for y in (ours, plain)))


def test_a_weights_hook_runs_once():
    x, *weights = inputs()
    seen = []
    weights[1].register_hook(seen.append)
    run_network(GRAPH, x, weights).sum().backward()
    assert len(seen) == 1


def test_opcheck():
    x, *weights = inputs()
    torch.library.opcheck(torch.ops.fastsr.network.default, (x, weights, GRAPH.json))


def test_a_skip_around_the_convolutions_keeps_float32_under_autocast():
    x, *weights = inputs()
    with torch.autocast("cpu"):
        ours, plain = run_network(GRAPH, x, weights), interpret(GRAPH, x, weights)
    assert_close(ours, plain, rtol=0, atol=0.03)


def test_the_wrong_number_of_channels_is_named():
    with pytest.raises(ValueError, match="2 channels, got 3"):
        run_network(GRAPH, torch.rand(1, 3, 4, 4), inputs()[1:])
