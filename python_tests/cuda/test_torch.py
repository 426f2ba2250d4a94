"""The public ops and models, on CUDA tensors."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

import fastsr
from fastsr import ops
from fastsr.ops import cuda as backend
from python_tests.cuda.checks import LAYOUTS, TOLERANCES, error, noise
from python_tests.ops import references
from python_tests.ops.references import esa_layers, layer

CASES = {
    "conv3x3": lambda: (noise(2, 48, 7, 19), *layer(48, 64), 0.05),
    "recursive_conv": lambda: (noise(1, 49, 17, 5), *layer(49, 49), noise(49), 3),
    "esa": lambda: (noise(1, 48, 18, 23), *esa_layers(48)),
    "pixel_shuffle": lambda: (noise(2, 144, 3, 7), 3),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def moved(arguments, *where):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(*where), arguments)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_ops(device, reaches_the_kernels, name, dtype, layout):
    def arranged(tensor):
        return tensor.contiguous(memory_format=layout) if tensor.dim() == 4 else tensor

    arguments = tree_map_only(torch.Tensor, arranged, moved(CASES[name](), dtype))
    actual = getattr(ops, name)(*moved(arguments, device))
    expected = getattr(references, name)(*moved(arguments, torch.float64))
    assert actual.dtype == dtype
    assert actual.is_contiguous(memory_format=layout)
    assert error(actual, expected) <= TOLERANCES[dtype]


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda: fastsr.RepRFN(4, plain=True), (1, 3, 15, 17)),
        (lambda: fastsr.PRCN(), (2, 1, 3, 13)),
        (lambda: fastsr.SPAN(2, channels=20, normalise=False, plain=True), (1, 3, 5, 7)),
        (lambda: fastsr.Compact(3, channels=24, depth=2), (1, 3, 18, 1)),
    ],
    ids=["RepRFN", "PRCN", "SPAN", "Compact"],
)
def test_models(device, reaches_the_kernels, build, shape, dtype):
    model, x = build().eval().requires_grad_(False), torch.rand(shape).to(dtype)
    # As first built, some models hide their layers behind a skip or behind zeros.
    for parameter in model.parameters():
        parameter.normal_(std=parameter[0].numel() ** -0.5 if parameter.dim() == 4 else 0.1)
    actual = model.to(device, dtype)(x.to(device))
    assert error(actual, model.to("cpu", torch.float64).layers(x.double())) <= TOLERANCES[dtype]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast(device, reaches_the_kernels, dtype):
    arguments = CASES["conv3x3"]()
    with torch.autocast(device, dtype):
        actual = ops.conv3x3(*moved(arguments, device))
    assert actual.dtype == dtype
    assert error(actual, references.conv3x3(*arguments)) <= TOLERANCES[dtype]


def test_changed_weights_count_at_once(device, reaches_the_kernels):
    x, weight = noise(1, 4, 3, 3).to(device), layer(4, 4)[0].to(device)
    before = ops.conv3x3(x, weight)
    weight.data.mul_(2)
    assert torch.equal(ops.conv3x3(x, weight), 2 * before)


def test_float16_overflows_as_in_torch(device, reaches_the_kernels):
    x = torch.full((1, 16, 1, 1), 6e4, dtype=torch.float16, device=device)
    assert ops.conv3x3(x, x.new_ones(16, 16, 3, 3)).isposinf().all()


def test_an_empty_batch(device):
    assert ops.conv3x3(*moved((noise(0, 4, 3, 3), *layer(4, 5)), device)).shape == (0, 5, 3, 3)


def test_weights_on_another_device_are_refused(device, monkeypatch):
    x, weight = noise(1, 4, 3, 3).to(device), layer(4, 4)[0]
    monkeypatch.setattr(weight, "get_device", lambda: -1)
    with pytest.raises(ValueError, match="but weights are on cpu"):
        ops.conv3x3(x, weight)


def test_an_old_card_gets_torchs_layers_and_one_warning(device, card, monkeypatch):
    card.major = 7
    monkeypatch.setattr(torch.Tensor, "get_device", lambda _: 2)
    arguments = CASES["conv3x3"]()
    with pytest.warns(UserWarning, match="compute capability 7.0") as warned:
        results = [ops.conv3x3(*arguments) for _ in range(2)]
    assert len(warned) == 1
    assert torch.equal(results[1], references.conv3x3(*arguments))


def test_the_self_check_waits_for_a_capture_to_end(device, card, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "get_device", lambda _: 3)
    arguments = moved(CASES["conv3x3"](), torch.float16)
    with monkeypatch.context() as capture:
        capture.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        capture.setattr(backend, "self_check", None)
        ops.conv3x3(*arguments)
    card.lost_launch = card.launches + 1
    with pytest.raises(OSError, match="failed their self-check on CUDA device 3"):
        ops.conv3x3(*arguments)
