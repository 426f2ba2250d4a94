"""spandrel is both the reference for the community's networks and a host for RepRFN."""

import sys
from importlib.util import find_spec
from unittest.mock import MagicMock

import pytest
import torch

import fastsr
from fastsr.evaluation.benchmark import read_rgb
from python_tests.models.samples import assert_same, batch_for, tiny


@pytest.fixture(scope="module")
def spandrel():
    with pytest.MonkeyPatch.context() as patch:
        if not find_spec("torchvision"):  # two of spandrel's other architectures import it
            patch.setitem(sys.modules, "torchvision.transforms.functional", MagicMock())
        return pytest.importorskip("spandrel")


@pytest.fixture
def photograph(data):
    pixels = read_rgb(data / "benchmarks/Set5/LR_bicubic/X4/butterflyx4.png")
    return torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255


def assert_loads_like(reference, path, x):
    expected = reference.eval()(x).detach()
    assert (fastsr.load(path)(x) - expected).abs().max() <= 1e-4 * (expected.max() - expected.min())


@pytest.mark.parametrize("scale", [1, 2, 3, 4, 8])
def test_compact_at_every_scale(spandrel, scale, tmp_path):
    torch.manual_seed(scale)
    reference = spandrel.architectures.Compact.Compact(num_feat=8, num_conv=2, upscale=scale)
    for prelu in reference.body[1::2]:
        prelu.weight.data.uniform_(-1.4, 1.7)
    torch.save({"params": reference.state_dict()}, tmp_path / "compact.pth")
    assert_loads_like(reference, tmp_path / "compact.pth", torch.rand(1, 3, 9, 11))


@pytest.mark.parametrize(
    ("scale", "norm"), [(1, True), (2, False), (3, True), (4, False), (8, True)]
)
def test_span_at_every_scale(spandrel, scale, norm, tmp_path):
    torch.manual_seed(scale)
    reference = spandrel.architectures.SPAN.SPAN(
        num_in_ch=3, num_out_ch=3, feature_channels=6, upscale=scale, norm=norm
    )
    torch.save({"params_ema": reference.state_dict()}, tmp_path / "span.pth")
    assert_loads_like(reference, tmp_path / "span.pth", torch.rand(1, 3, 9, 11))


def test_a_real_compact(spandrel, data, photograph):
    path = data / "weights/realesr-animevideov3.pth"
    assert_loads_like(spandrel.ModelLoader().load_from_file(path).model, path, photograph)


def test_a_real_merged_span(spandrel, data, photograph):
    path = data / "weights/team38_span_ch28_slim.pth"
    reference = spandrel.architectures.SPAN.SPAN(num_in_ch=3, num_out_ch=3, feature_channels=28)
    # spandrel only loads the chains, and would overwrite the merged convolutions from them.
    loaded = reference.load_state_dict(torch.load(path, map_location="cpu"), strict=False)
    assert not loaded.unexpected_keys
    for layer in reference.modules():
        layer.update_params = lambda: None
    assert_loads_like(reference, path, photograph)


def test_spandrel_loads_reprfn_once_installed(spandrel, tmp_path):
    from fastsr.spandrel import install

    model = tiny("reprfn")
    model.save_pretrained(tmp_path)
    torch.save({"net": model.state_dict(), "epoch": 1}, tmp_path / "training.pth")
    install()
    install()
    for name in "model.safetensors", "training.pth":
        descriptor = spandrel.ModelLoader().load_from_file(tmp_path / name)
        assert (descriptor.architecture.id, descriptor.scale) == ("RepRFN", 2)
        x = batch_for(model, 9, 20)[:1]
        assert_same(descriptor(x), model(x).clamp(0, 1))
