import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

from fastsr import ops
from python_tests.ops import references
from python_tests.ops.references import esa_layers, layer

SAMPLES = {
    "plain": ("conv3x3", lambda c: (layer(c, 5)[0],)),
    "relu": ("conv3x3", lambda c: (*layer(c, 20), 0)),
    "leaky": ("conv3x3", lambda c: (*layer(c, 20), 0.05)),
    "negative slope": ("conv3x3", lambda c: (*layer(c, 7), -0.5)),
    "prelu": ("conv3x3", lambda c: (*layer(c, 17), torch.randn(17))),
    "recursive": ("recursive_conv", lambda c: (*layer(c, c), torch.randn(c), 3)),
    "recursive, leaky": ("recursive_conv", lambda c: (layer(c, c)[0], None, 0.2, 2)),
    "esa": ("esa", esa_layers),
    "shuffle": ("pixel_shuffle", lambda c: (2,)),
}
LAYOUTS = {
    "contiguous": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.mT.contiguous().mT,
    "sliced": lambda x: x.repeat_interleave(2, 3)[..., ::2],
    "expanded": lambda x: x[:1].expand_as(x),
}
each_sample = pytest.mark.parametrize("sample", SAMPLES)
pytestmark = pytest.mark.usefixtures("always_the_engine")


def make(sample, shape=(2, 12, 16, 19)):
    torch.manual_seed(0)
    name, arguments = SAMPLES[sample]
    return getattr(ops, name), getattr(references, name), (torch.randn(shape), *arguments(shape[1]))


def each_tensor(function, arguments):
    return tree_map_only(torch.Tensor, function, arguments)


def gradients(function, arguments):
    arguments = each_tensor(lambda t: t.detach().requires_grad_(), arguments)
    y = function(*arguments)
    tensors = [t for t in tree_leaves(arguments) if isinstance(t, torch.Tensor)]
    return torch.autograd.grad(y, tensors, torch.arange(y.numel()).cos().view(y.shape).to(y))


def assert_near(actual, expected, share):
    """Within a share of the largest value, tensor by tensor."""
    for a, e in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        assert_close(a.float(), e.float(), rtol=0, atol=share * e.abs().max().item())


@each_sample
@given(
    shape=st.tuples(st.integers(1, 3), st.sampled_from([4, 12, 36]), *[st.integers(1, 24)] * 2),
    layout=st.sampled_from(list(LAYOUTS)),
)
def test_values_at_any_shape_and_strides(sample, shape, layout):
    op, reference, (x, *rest) = make(sample, shape)
    x = LAYOUTS[layout](x)
    assert_near(op(x, *rest), reference(x, *rest), 2e-5)


@each_sample
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
def test_gradients(sample, layout):
    op, reference, (x, *rest) = make(sample)
    arguments = LAYOUTS[layout](x), *rest
    assert_near(gradients(op, arguments), gradients(reference, arguments), 1e-4)


@pytest.mark.parametrize("sample", ["leaky", "prelu", "recursive"])
def test_float64_and_second_derivatives(sample):
    op, _, arguments = make(sample, (1, 2, 3, 2))
    arguments = each_tensor(lambda t: t.double().requires_grad_(), arguments)
    assert torch.autograd.gradcheck(op, arguments, fast_mode=True)
    assert torch.autograd.gradgradcheck(op, arguments, fast_mode=True)


@each_sample
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_result_keeps_dtype_and_layout(sample, layout, dtype):
    op, reference, arguments = make(sample)
    x, *rest = each_tensor(lambda t: t.to(dtype), arguments)
    y = op(x.contiguous(memory_format=layout), *rest)
    assert y.dtype == dtype and y.is_contiguous(memory_format=layout)
    assert_near(y, reference(*each_tensor(torch.Tensor.float, (x, *rest))), 0.01)


@each_sample
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_gives_torchs_dtype_and_gradients(sample, dtype):
    op, reference, arguments = make(sample)
    op, mixed_reference = (torch.autocast("cpu", dtype)(f) for f in (op, reference))
    y = op(*arguments)
    assert y.dtype == mixed_reference(*arguments).dtype
    assert_near(y, reference(*arguments), 0.01)
    for ours, exact in zip(gradients(op, arguments), gradients(reference, arguments), strict=True):
        assert ours.dtype == torch.float32
        assert (ours - exact).norm() <= 0.2 * exact.norm()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("conv3x3", lambda: (*layer(4, 6), None, 0.1)),
        ("conv3x3", lambda: (layer(4, 6)[0], None, torch.randn(6), None)),
        ("recursive_conv", lambda: (*layer(4, 4), torch.randn(4), None, 2)),
        ("esa", lambda: tree_leaves(esa_layers(4, 2))),
        ("pixel_shuffle", lambda: (2,)),
    ],
)
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
def test_opcheck(name, arguments, layout):
    torch.manual_seed(0)
    arguments = LAYOUTS[layout](torch.randn(2, 4, 15, 17)), *arguments()
    if layout == "contiguous":
        arguments = each_tensor(torch.Tensor.requires_grad_, arguments)
    torch.library.opcheck(getattr(torch.ops.fastsr, name).default, arguments)


@each_sample
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("autocast", [False, True])
def test_torch_gives_the_same_for_small_inputs(monkeypatch, sample, layout, autocast):
    op, _, (x, *rest) = make(sample, (1, 8, 3, 4))
    op, x = torch.autocast("cpu", enabled=autocast)(op), x.contiguous(memory_format=layout)
    engines = op(x, *rest)
    monkeypatch.undo()
    tolerance = 0.1 if autocast else 1e-4
    assert_close(op(x, *rest), engines, rtol=0, atol=tolerance, check_stride=True)


@each_sample
def test_a_picture_without_a_batch_axis(sample):
    op, reference, (x, *rest) = make(sample)
    assert_near(op(x[0], *rest), reference(x, *rest)[0], 2e-5)


@each_sample
def test_empty_batch(sample):
    op, reference, arguments = make(sample, (0, 4, 16, 16))
    assert op(*arguments).shape == reference(*arguments).shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.conv3x3(x[0, 0], *layer(4, 4)), "N, C, H, W"),
        (lambda x: ops.conv3x3(x, *layer(5, 4)), r"4 channels.*\(4, 5, 3, 3\)"),
        (lambda x: ops.conv3x3(x, *layer(4, 4, 5)), r"\(4, 4, 5, 5\)"),
        (lambda x: ops.conv3x3(x, layer(4, 4)[0], torch.ones(3)), "bias"),
        (lambda x: ops.conv3x3(x, *layer(4, 4), torch.ones(3)), "slope"),
        (lambda x: ops.conv3x3(x.byte(), *layer(4, 4)), "uint8"),
        (lambda x: ops.conv3x3(x, layer(4, 4)[0].long()), "int64"),
        (lambda x: ops.recursive_conv(x, *layer(4, 4), None, 0), "depth"),
        (lambda x: ops.recursive_conv(x, *layer(4, 5), None, 2), "channels"),
        (lambda x: ops.esa(x, *esa_layers(5)), "channels"),
        (lambda x: ops.pixel_shuffle(x, 3), "channel"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.zeros(1, 4, 16, 16))


@pytest.mark.parametrize("slope", [np.float32(0.25), [0.25] * 5, torch.full((1, 5, 1, 1), 0.25)])
def test_other_ways_to_write_a_slope(slope):
    op, reference, (x, weight) = make("plain")
    assert_near(op(x, weight, None, slope), reference(x, weight, None, 0.25), 2e-5)


def test_esa_needs_its_biases():
    op, _, (x, *layers) = make("esa")
    with pytest.raises(ValueError, match="bias"):
        op(x, *[(weight, None) for weight, _ in layers])
