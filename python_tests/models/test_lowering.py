import threading

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import fastsr
from fastsr.models.lowering import lower
from fastsr.ops.interpreter import bicubic, interpret


class Net(nn.Module):
    """``body(self, conv(x))``."""

    def __init__(self, body):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv2d(3, 4, 3, padding=1)
        self.body = body
        self.gain = nn.Parameter(torch.ones(1))
        self.register_buffer("mean", torch.rand(4))

    def forward(self, x):
        y = self.conv(x)
        return self.body(y) if isinstance(self.body, nn.Module) else self.body(self, y)


def augmented_alias(net, x):
    kept = x
    x += x.sigmoid()
    x *= 2
    return kept + x


def in_place_alias(net, x):
    copy = x.clone()
    F.leaky_relu(x, 0.3, inplace=True)
    x.tanh_()
    return torch.cat([copy, x], dim=1)


def assigning(net, x):
    net.mean = net.mean.type_as(x)
    return x


def unpacked_size(net, x):
    _, _, height, width = x.size()
    return F.interpolate(x, (2 * height, width * 2))


SUPPORTED = [
    augmented_alias,
    in_place_alias,
    assigning,
    unpacked_size,
    lambda net, x: (1 - x) / 4 - torch.add(x, -x.relu(), alpha=3),
    lambda net, x: (x - net.mean.view(1, 4, 1, 1).to(x.device)) * 255,
    lambda net, x: x * x.clamp(min=0.1),
    lambda net, x: F.interpolate(F.max_pool2d(x, 3, 2), x.shape[2:], mode="bilinear"),
    lambda net, x: [bicubic(x, 3), x.tanh()][0],
    nn.Conv2d(4, 6, (3, 5), padding="same", dilation=(2, 1), groups=2, bias=False),
    nn.Conv2d(4, 2, 2, stride=2, padding="valid"),
    nn.Sequential(nn.PReLU(4), nn.SiLU(), nn.GELU(), nn.Tanh(), nn.Hardtanh(-0.1, 0.1)),
    nn.Sequential(nn.ReLU6(), nn.Dropout(), nn.Identity(), nn.Sigmoid(), nn.MaxPool2d(2)),
    nn.Sequential(nn.PixelShuffle(2), nn.Upsample(scale_factor=2, mode="bilinear")),
    nn.Sequential(fastsr.nn.RecursiveConv(4), fastsr.nn.ESA(4), fastsr.nn.PixelShuffle(2)),
]


@pytest.mark.parametrize("body", SUPPORTED)
def test_the_graph_computes_what_the_module_does(body):
    net, x = Net(body).train(), torch.randn(2, 3, 16, 17)
    graph, weights = lower(net)
    assert net.training and graph.channels == 3
    assert all(weight is net.get_parameter(name) for name, weight in weights.items())
    assert_close(interpret(graph, x, list(weights.values())), net.eval()(x))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (nn.BatchNorm2d(4), r"'body' \(BatchNorm2d\)"),
        (nn.Sequential(nn.ReLU(), nn.Mish()), r"'body.1' \(Mish\): mish"),
        (nn.ConvTranspose2d(4, 4, 2), "ConvTranspose2d"),
        (nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), r"\(Conv2d\): pad"),
        (nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 4, 1)), "weight_norm"),
        (nn.Upsample(scale_factor=2, mode="bicubic"), "Upsample.*bicubic"),
        (nn.Upsample(scale_factor=1.5), "whole number"),
        (nn.UpsamplingBilinear2d(scale_factor=2), "align_corners"),
        (nn.MaxPool2d(3, padding=1), "unpadded"),
        (nn.GELU("tanh"), "exact GELU"),
        (lambda net, x: x * net.gain, "'gain' is a learnt"),
        (lambda net, x: x + net.mean, "same at every pixel"),
        (lambda net, x: 1 / x, "truediv"),
        (lambda net, x: x[:, :2], "sliced"),
        (lambda net, x: torch.cat([x, x], 2), "only channels"),
        (lambda net, x: F.dropout(x), "random"),
        (lambda net, x: x if x.sum() > 0 else -x, "Net: torch.fx cannot trace"),
        (lambda net, x: (x, x), "one tensor"),
    ],
)
def test_what_the_engine_lacks_is_named(body, message):
    with pytest.raises(ValueError, match=message):
        lower(Net(body))


def test_the_input_width_is_read_through_earlier_layers():
    assert lower(nn.Sequential(nn.PixelShuffle(2), nn.Conv2d(3, 1, 1)))[0].channels == 12


def test_other_threads_run_their_modules_meanwhile():
    other, results = nn.Conv2d(1, 1, 1), []

    def body(net, x):
        thread = threading.Thread(target=lambda: results.append(other(torch.ones(1, 1, 1, 1))))
        thread.start()
        thread.join()
        return x

    lower(Net(body))
    assert_close(results[0].flatten(), other.weight.flatten() + other.bias)
