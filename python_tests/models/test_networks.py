"""Each network against its definition, written out here a second time from the weights."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import fastsr
from fastsr.models.ensemble import SelfEnsemble
from fastsr.models.reprfn import RepBlock
from fastsr.runtime.resampling import enlarge
from python_tests.models.branches import branches_one_by_one
from python_tests.models.samples import TINY, assert_same, batch_for, on_engine, tiny


def test_merged_block_has_the_values_and_gradients_of_its_nine_branches():
    torch.manual_seed(0)
    block, x = RepBlock(5).double(), torch.rand(2, 5, 6, 7, dtype=torch.float64, requires_grad=True)
    results = block(x), branches_one_by_one(block, x)
    torch.testing.assert_close(*results)
    leaves = [x, *block.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), leaves) for y in results))


def test_branches_merge_in_full_precision_under_autocast():
    block = RepBlock(4)
    with torch.autocast("cpu", torch.bfloat16):
        merged = block.merged()
    torch.testing.assert_close(merged, block.merged(), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["reprfn", "span"])
def test_fuse_is_exact_and_leaves_the_original_alone(name):
    model = tiny(name).double().train()
    x, keys = batch_for(model).double(), list(model.state_dict())
    random_state = torch.get_rng_state()
    fused = model.fuse()
    assert torch.equal(torch.get_rng_state(), random_state)
    assert_same(fused(x), model(x), 1e-12)
    assert list(model.state_dict()) == keys and not model.config["plain"]
    assert list(fused.state_dict()) == list(type(model)(**fused.config).state_dict()) != keys
    assert all(parameter.requires_grad for parameter in fused.parameters())


@pytest.mark.parametrize("residual", ["local", "global", "both", "none"])
def test_rfn_residuals(residual):
    block = fastsr.RFN(2, channels=4, blocks=1, residual=residual).blocks[0]
    x = y = torch.rand(1, 4, 15, 16)
    for conv in block.convs:
        y = F.leaky_relu(conv(y) + y * (residual in ("local", "both")), 0.05)
    assert_same(
        block(x), block.esa(block.pointwise(y + x * (residual in ("global", "both")))), 1e-6
    )


def test_prcn_follows_its_definition():
    model = tiny("prcn")
    x, state = batch_for(model), model.state_dict()

    def layer(name, y):
        y = F.conv2d(y, state[f"{name}.conv.weight"], state[f"{name}.conv.bias"], padding="same")
        return F.prelu(y, state[f"{name}.prelu.weight"])

    y, kept = x, []
    for piece in "pieces.0", "pieces.1":
        first = layer(f"{piece}.entry", y)
        y = layer(f"{piece}.recursive", layer(f"{piece}.recursive", first))
        kept += [first, y]
    y = torch.cat(kept, 1)
    y = torch.cat([layer("path_a", y), layer("path_b.1", layer("path_b.0", y))], 1)
    bicubic = torch.stack([torch.from_numpy(enlarge(face[0].numpy(), 4)) for face in x])[:, None]
    assert_same(model(x), F.pixel_shuffle(model.last(y), 4) + bicubic)


def test_prcn_drops_out_only_in_training():
    model = fastsr.PRCN(2, widths=(8,), dropout=0.2)
    x = batch_for(model)
    assert not torch.equal(model(x), model(x))
    assert_same(model.eval()(x), model.layers(x))


@pytest.mark.parametrize("name", TINY)
def test_engine_has_the_values_and_gradients_of_the_layers(name):
    model = tiny(name)
    x = batch_for(model).requires_grad_()
    results = model(x), model.layers(x)
    assert on_engine(results[0]) and not on_engine(results[1])
    assert_same(*results)
    gradients = [torch.autograd.grad(y.square().mean(), [x, *model.parameters()]) for y in results]
    for actual, expected in zip(*gradients, strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (14, 14), (1, 40), (16, 3)])
def test_small_inputs_are_padded_by_their_edges_and_cropped(size, training):
    model = tiny("reprfn").train(training)
    x = batch_for(model, *size)
    rows, columns = (torch.arange(max(side, 15)).clamp(max=side - 1) for side in size)
    expected = model.layers(x[:, :, rows][..., columns])
    assert_same(model(x), expected[..., : 2 * size[0], : 2 * size[1]])


@pytest.mark.parametrize(
    "x",
    [
        torch.zeros(3, 16, 16),
        torch.zeros(1, 16, 16, 3),
        torch.zeros(1, 3, 0, 16),
        torch.zeros(1, 3, 16, 16, dtype=torch.uint8),
    ],
)
def test_a_wrong_input_is_named(x):
    with pytest.raises(ValueError, match=r"floats of shape \(N, 3, H, W\), not torch"):
        tiny("compact")(x)


@pytest.mark.parametrize(
    ("architecture", "name", "value"),
    [
        ("RepRFN", "scale", 0),
        ("RepRFN", "blocks", 10**9),
        ("RFN", "residual", "RFB9"),
        ("RFN", "esa", "half"),
        ("PRCN", "widths", ()),
        ("PRCN", "widths", (8, -1)),
    ],
)
def test_a_wrong_option_is_named(architecture, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        getattr(fastsr, architecture)(**{name: value})


def test_self_ensemble_is_the_mean_over_flips_and_rotations():
    model = tiny("compact")
    x = batch_for(model)
    results = []
    for turns in range(4):
        turned = x.rot90(turns, (2, 3))
        for y in model(turned), model(turned.flip(3)).flip(3):
            results.append(y.rot90(-turns, (2, 3)))
    assert_same(SelfEnsemble(model)(x), torch.stack(results).mean(0), 1e-6)


@pytest.mark.parametrize("options", [{"scale": 2.0}, {"scale": 17}, {"channels": np.int64(8)}])
def test_what_could_not_be_saved_is_refused_before_training(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fastsr.RepRFN(**options)


def test_a_numpy_picture_is_pointed_to_upscaler():
    with pytest.raises(TypeError, match="Upscaler"):
        tiny("compact")(np.zeros((1, 3, 8, 8), np.float32))
