import numpy as np
import pytest

from fastsr.runtime import resampling
from fastsr.runtime.catalogue import bundled_models
from python_tests.command import run
from python_tests.media.pictures import enlarged, load, save, scene, sharpener

LABEL, GAP = 26, 8


def test_sheet_holds_one_crop_by_lanczos_and_by_each_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sharpener(4).save("<b>&")
    pixels = scene(150, 200)
    result = run("compare", save(tmp_path / "a.png", pixels), "-m", "<b>&", "--at", 190, 60)
    assert result.exit_code == 0
    sheet, crop = load("a_compare.png"), np.s_[4 * 12 : 4 * 108, 4 * 104 :]
    lanczos, model = sheet[:, :384], sheet[:, 384 + GAP :]
    np.testing.assert_array_equal(lanczos[LABEL:], resampling.enlarge(pixels, 4, "lanczos")[crop])
    np.testing.assert_allclose(model[LABEL:], enlarged(pixels, 4)[crop], atol=1)
    assert lanczos[:LABEL].min() < 99 and model[:LABEL].min() < 99
    assert (lanczos[:LABEL] != model[:LABEL]).any()


def test_every_bundled_model_by_default(tmp_path):
    run("compare", save(tmp_path / "a.png", np.zeros((60, 60), np.uint8)))
    dark = load(tmp_path / "a_compare.png") < 128
    assert round(dark.sum() / 240**2) == 1 + len(bundled_models())


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_small_deep_and_transparent_pictures(tmp_path, sharpener_file, channels):
    pixels = scene(5, 7, channels, np.uint16 if channels == 1 else np.uint8)
    run("compare", save(tmp_path / "a.png", pixels), "-m", sharpener_file, "-s", 3)
    sheet = load(tmp_path / "a_compare.png")
    assert sheet.dtype == np.uint8 and len(sheet) == LABEL + 15
    assert 60 < sheet[LABEL:, :21].mean() < 240


def test_refusals(tmp_path, sharpener_file):
    source = save(tmp_path / "a.png")
    for options, cause in [
        (["--at", 28, 0], "outside the picture"),
        (["-o", source, "--overwrite"], "is an input"),
        (["-o", save(tmp_path / "b.png")], "already exists"),
    ]:
        result = run("compare", source, "-m", sharpener_file, *options)
        assert result.exit_code == 1 and cause in result.stderr


def test_hidden_colour_shows_in_no_tile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sharpener(2).save("model.safetensors")
    pixels = scene(12, 12, 4)
    for hidden in 0, 255:
        pixels[:, 6:] = hidden, hidden, hidden, 0
        run("compare", save(tmp_path / f"{hidden}.png", pixels), "-m", ".")
    np.testing.assert_array_equal(load("0_compare.png"), load("255_compare.png"))
