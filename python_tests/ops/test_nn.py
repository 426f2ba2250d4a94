import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import fastsr
from fastsr.models import rfn
from python_tests.ops import references


def chain():
    torch.manual_seed(0)
    return nn.Sequential(
        fastsr.nn.Conv3x3(3, 8, slope=0.1),
        fastsr.nn.RecursiveConv(8, depth=2),
        fastsr.nn.ESA(8),
        fastsr.nn.PixelShuffle(2),
    )


def in_torch(model, x):
    conv, recursive, esa, _ = model
    x = references.conv3x3(x, conv.weight, conv.bias, 0.1)
    x = references.recursive_conv(x, recursive.weight, recursive.bias, recursive.slope, 2)
    x = references.esa(x, *((layer.weight, layer.bias) for layer in esa.children()))
    return references.pixel_shuffle(x, 2)


X = torch.rand(2, 3, 16, 18, generator=torch.Generator().manual_seed(0))
pytestmark = pytest.mark.usefixtures("always_the_engine")


def test_layers_follow_an_optimiser():
    model = chain().to(memory_format=torch.channels_last)
    twin = copy.deepcopy(model)
    optimiser = torch.optim.SGD([*model.parameters(), *twin.parameters()], lr=0.5)
    for _ in range(3):
        ours, plain = model(X), in_torch(twin, X)
        assert_close(ours, plain)
        optimiser.zero_grad()
        (ours.mean() + plain.mean()).backward()
        optimiser.step()


def test_conv3x3_takes_the_weights_of_conv2d():
    theirs, ours = nn.Conv2d(3, 5, 3, padding=1), fastsr.nn.Conv3x3(3, 5)
    ours(X)
    ours.load_state_dict(theirs.state_dict())
    assert_close(ours(X), theirs(X))
    assert_close(ours(X[0]), theirs(X[0]))


def test_a_kernel_size_is_not_taken_for_another_argument():
    with pytest.raises(TypeError, match="bias"):
        fastsr.nn.Conv3x3(3, 5, 3)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_have_their_own_weights(clone):
    model = chain()
    before = model(X)
    twin = clone(model)
    model[0].weight.data.mul_(2)
    assert_close(twin(X), before)
    assert_close(model(X), in_torch(model, X))


@pytest.mark.parametrize("autocast", [False, True])
def test_compiles_to_one_graph(autocast):
    model = chain()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    with torch.autocast("cpu", enabled=autocast):
        results = compiled(X), model(X)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.sum(), [*model.parameters()]) for y in results))


def test_exports_with_dynamic_sizes():
    model, file = chain(), io.BytesIO()
    sizes = [dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)]
    torch.export.save(
        torch.export.export(model, (X.repeat(1, 1, 2, 2),), dynamic_shapes=sizes), file
    )
    other = torch.rand(3, 3, 41, 27)
    assert_close(torch.export.load(file).module()(other), in_torch(model, other))


@pytest.mark.parametrize("x", [X, X[0, :, :5]], ids=["batch", "small picture"])
@pytest.mark.parametrize("change", ["hook", "wrapper", "subclass"])
def test_esa_calls_a_layer_that_is_more_than_its_weights(x, change):
    class Doubling(nn.Conv2d):
        def forward(self, x):
            return 2 * super().forward(x)

    esa = fastsr.nn.ESA(3)
    doubled = copy.deepcopy(esa)
    doubled.conv4.load_state_dict({key: 2 * value for key, value in esa.conv4.state_dict().items()})
    if change == "hook":
        esa.conv4.register_forward_hook(lambda layer, x, y: 2 * y)
    elif change == "wrapper":
        esa.conv4.forward = doubled.conv4.forward
    else:
        esa.conv4.__class__ = Doubling
    assert_close(esa(x), doubled(x))


def test_esa_follows_a_layers_settings():
    esa, plain = fastsr.nn.ESA(3), rfn.ESA(3)
    plain.load_state_dict(esa.state_dict())
    esa.conv3.padding_mode = plain.conv3.padding_mode = "replicate"
    assert_close(esa(X), plain(X))
