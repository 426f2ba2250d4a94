import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn.utils import parametrizations, prune

import fastsr
from fastsr.models.base import Model
from python_tests.models.samples import TINY, assert_same, batch_for, tiny


@pytest.fixture
def load(tmp_path):
    def through_a_file(checkpoint):
        torch.save(checkpoint, tmp_path / "checkpoint.pth")
        return fastsr.load(tmp_path / "checkpoint.pth")

    return through_a_file


@pytest.mark.parametrize("name", TINY)
def test_save_pretrained_round_trip(name, tmp_path):
    model, folder = tiny(name).train(), tmp_path / "new" / "folder"
    model.origin, model.licence = "a test", "CC0"
    model.save_pretrained(folder)
    assert {path.name for path in folder.iterdir()} == {
        "config.json",
        "model.safetensors",
        "README.md",
    }
    assert "CC0" in (folder / "README.md").read_text()
    loaded, x = type(model).from_pretrained(folder), batch_for(model)
    assert model.training and not loaded.training
    assert (loaded.origin, loaded.licence) == ("a test", "CC0")
    assert json.loads((folder / "config.json").read_text()) == loaded.config == model.fuse().config
    assert_same(loaded(x), model(x))


def test_saving_again_keeps_an_edited_card(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    tiny("compact").save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_saved_model_is_a_float32_copy():
    model = tiny("compact")
    saved = model.to_saved()
    model.body[0].weight.data.zero_()
    assert saved.weights["body.0.weight"].any()
    assert model.half().to_saved().weights["body.0.bias"].dtype == "float32"


@pytest.mark.parametrize(
    "edit",
    [
        lambda body: body.append(torch.nn.Sigmoid()),
        lambda body: body.add_module("1", torch.nn.PReLU()),
    ],
)
def test_an_edited_model_runs_as_saved_and_is_not_rebuilt_without_the_edit(tmp_path, edit):
    model = tiny("compact")
    edit(model.body)
    model.save_pretrained(tmp_path)
    x = batch_for(model)[:1]
    result = fastsr.Upscaler(tmp_path)(x[0].permute(1, 2, 0).numpy())
    assert_same(torch.from_numpy(result), model(x)[0].permute(1, 2, 0).clamp(0, 1))
    with pytest.raises(ValueError, match="modified Compact"):
        fastsr.load(tmp_path)


@pytest.mark.parametrize(
    "compute",
    [
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        torch.nn.utils.spectral_norm,
        lambda layer: prune.l1_unstructured(
            torch.nn.utils.spectral_norm(layer), "weight_orig", 0.5
        ),
        parametrizations.weight_norm,
    ],
)
@pytest.mark.filterwarnings("ignore:.*engine cannot run", "error:.*hooks")
def test_computed_weights_are_saved_as_they_are_now(compute, tmp_path):
    model = tiny("compact")
    compute(model.body[0])
    for parameter in model.body[0].parameters():
        parameter.data *= 0.5
    model.save_pretrained(tmp_path)
    x = batch_for(model)
    assert_same(fastsr.load(tmp_path)(x), model.layers(x))


def test_saving_names_the_hooks_that_it_leaves_out():
    model = fastsr.RepRFN(channels=8, blocks=1)
    model.reprfb1.repblock1.register_forward_hook(lambda layer, inputs, result: -result)
    with pytest.warns(match="lacks the hooks of layer 'reprfb1.repblock1'"):
        model.to_saved()


def test_a_new_architecture_needs_only_its_layers(tmp_path):
    class Single(Model):
        def __init__(self, scale):
            super().__init__(scale=scale)
            self.conv = torch.nn.Conv2d(3, 3 * scale**2, 5, padding=2)

        def layers(self, x):
            return torch.pixel_shuffle(self.conv(x), self.scale)

    model = Single(3)
    model.save_pretrained(tmp_path)
    x = batch_for(model)
    assert_same(Single.from_pretrained(tmp_path)(x), model(x))
    assert fastsr.Upscaler(tmp_path).scale == 3


def test_a_subclass_with_its_own_arguments_can_be_saved():
    class Preset(fastsr.Compact):
        def __init__(self):
            super().__init__(scale=3, channels=4, depth=1)

    assert fastsr.Upscaler(Preset().to_saved()).scale == 3


def test_the_wrong_class_names_the_right_one(tmp_path):
    tiny("span").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="holds a SPAN, not a RepRFN"):
        fastsr.RepRFN.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"architecture": "Later"}, "no torch module"),
        ({"config": {"scale": 2, "colours": 3}}, "does not describe a Compact"),
        ({"config": {"scale": 2, "channels": "8"}}, "does not describe a Compact"),
        ({"config": {"scale": 2, "depth": 10**9}}, "depth must be"),
        ({"config": {"scale": 2, "channels": 8, "depth": 3}}, "missing weights: body.7"),
    ],
)
def test_a_config_is_not_trusted(fields, message, tmp_path):
    replace(tiny("compact").to_saved(), **fields).save(tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=message):
        fastsr.load(tmp_path)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("name", ["reprfn", "reprfn-p", "compact", "span"])
def test_the_architecture_is_detected(name, fused, load):
    model = tiny(name)
    loaded, x = load((model.fuse() if fused else model).state_dict()), batch_for(model)
    assert type(loaded) is type(model) and loaded.config == model.fuse().config
    assert_same(loaded(x), model.layers(x))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: {"params": state},
        lambda state: {"params": {"stale": torch.zeros(1)}, "params_ema": state},
        lambda state: {"generator": state},
        lambda state: {"model": state, "best": np.float64(31.5), "epoch": np.int64(3)},
        lambda state: {"n_averaged": torch.tensor(9)} | {f"module.{k}": state[k] for k in state},
        lambda state: {"net": state, "optimizer": {"state": {}}, "epoch": 7},
        lambda state: {f"module.{key}": value for key, value in state.items()},
        lambda state: {f"_orig_mod.{key}": value.double() for key, value in state.items()},
    ],
)
def test_wrappers_and_prefixes(wrap, load):
    state = tiny("compact").state_dict()
    torch.testing.assert_close(load(wrap(state)).state_dict(), state, rtol=0, atol=0)


def test_files_are_read_by_content(tmp_path):
    state = tiny("compact").half().state_dict()
    safetensors.torch.save_file(state, tmp_path / "safe.pth")
    torch.save(state, tmp_path / "pickled.safetensors")
    for path in tmp_path.iterdir():
        torch.testing.assert_close(fastsr.load(path).state_dict(), state, check_dtype=False)


def test_torchs_old_format_is_refused_by_name(tmp_path):
    state = tiny("compact").state_dict()
    torch.save(state, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(ValueError, match=r"format from before 1\.6"):
        fastsr.load(tmp_path / "old.pth")


def test_span_ignores_a_stale_merged_convolution_and_reads_no_norm(load):
    model = fastsr.SPAN(2, channels=4, normalise=False)
    stale = fastsr.SPAN(2, channels=4, plain=True).state_dict()
    x = batch_for(model)
    assert_same(load(stale | model.state_dict() | {"no_norm": torch.zeros(1)})(x), model(x))
    assert_same(load(model.state_dict())(x), model(x))
    assert_same(fastsr.SPAN.from_saved(model.to_saved())(x), model(x))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lr_conv.bias": None}, "missing weights: lr_conv.bias"),
        ({"fea_conv.weight": None}, "missing weights: fea_conv.weight"),
        ({"extra.weight": torch.zeros(1)}, "surplus weights: extra.weight"),
        (
            {"lr_conv.bias": torch.zeros(9)},
            r"misshapen weights: lr_conv.bias is \(9,\), not \(8,\)",
        ),
        ({"fea_conv.weight": torch.tensor(1.0)}, "misshapen weights: fea_conv.weight"),
        ({"upsampler.conv.weight": torch.zeros(13, 8, 3, 3)}, "upsampler.conv.weight has 13"),
        ({"lr_conv.bias": torch.full((8,), torch.nan)}, "not finite: lr_conv.bias"),
        ({"lr_conv.bias": torch.zeros(8, dtype=torch.int8)}, "floating-point.*lr_conv.bias"),
        ({"lr_conv.bias": torch.zeros(8, device="meta")}, "floating-point.*lr_conv.bias"),
        ({"lr_conv.bias": [0.0] * 8}, "floating-point.*lr_conv.bias"),
        ({"module.lr_conv.bias": torch.zeros(8)}, "twice"),
    ],
)
def test_faulty_weights_are_named(changes, message, load):
    state = tiny("reprfn").state_dict() | changes
    with pytest.raises(ValueError, match=f"checkpoint.pth.*{message}"):
        load({key: value for key, value in state.items() if value is not None})


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [
        ({"conv_first.weight": torch.zeros(1)}, "not RepRFN's, Compact's or SPAN's: conv_first"),
        (torch.zeros(1), "holds a Tensor"),
        (fastsr.PRCN(widths=(2,)).state_dict(), "save_pretrained"),
        (fastsr.RFN(channels=2, blocks=1).state_dict(), "save_pretrained"),
    ],
)
def test_other_contents_are_refused(checkpoint, message, load):
    with pytest.raises(ValueError, match=message):
        load(checkpoint)


def test_pickled_code_never_runs(load, tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with pytest.raises(ValueError, match="never runs a checkpoint's code"):
        load({"params": Touches()})
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("kept", [0, 5, 1000, -1])
def test_a_cut_checkpoint_is_refused(kept, tmp_path):
    path = tmp_path / "cut.pth"
    torch.save(tiny("compact").state_dict(), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"cut\.pth: it is damaged"):
        fastsr.load(path)
