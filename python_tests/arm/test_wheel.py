import subprocess

import numpy as np
import pytest
import pyvips
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsr
from fastsr.export.trial import agreement, trial_input
from fastsr.runtime.sources import open_model
from python_tests.engine.graphs import (
    Builder,
    assert_close,
    networks,
    picture,
    small_network,
    widths,
)


def test_it_has_neon_and_no_torch(guest, cpu):
    assert guest("describe") == ("aarch64", "neon", cpu == "cortex-a76", False)


@pytest.mark.parametrize("name", ["reprfn-x4", "prcn-x4"])
def test_bundled_models_match_torch(guest, cpu, name):
    model = open_model(name)
    x = trial_input(model, 29, 22)
    with torch.no_grad():
        expected = fastsr.load(name).layers(torch.from_numpy(x)).numpy()
    exact, fast = (guest("run", model.graph, model.weights, x, fast) for fast in (False, True))
    print(f"exact {np.abs(exact - expected).max():.1e}, fast {agreement(fast, expected):.1f} dB")
    assert np.abs(exact - expected).max() <= 1e-4
    assert agreement(fast, expected) >= 50
    assert np.array_equal(fast, exact) == (cpu == "cortex-a53")


@settings(max_examples=40)
@given(networks(), st.integers(5, 18), st.integers(5, 18), st.booleans())
def test_random_graphs_match_torch(guest, b, height, width, channels_last):
    x = picture(1, b.channels[0], height, width)
    expected = b.reference(x)
    assert_close(guest("run", b.graph, b.weights, x, False, channels_last), expected)
    assert agreement(guest("run", b.graph, b.weights, x, True, channels_last), expected) >= 45


@given(widths, st.integers(1, 4), st.integers(1, 20), st.sampled_from(["u1", "f2"]), st.booleans())
def test_fast_passes_bytes_and_halves_through_unchanged(guest, channels, scale, width, dtype, last):
    b = Builder(channels * scale**2)
    b.shuffle(0, scale)
    x = (picture(1, b.channels[0], 2, width) * 255).astype(dtype)
    assert np.array_equal(guest("run", b.graph, b.weights, x, True, last), b.reference(x))


@pytest.mark.parametrize(("input_gain", "weight_gain"), [(3e4, 1), (1, 1e6)])
def test_past_float16s_range_fast_gives_the_exact_result(guest, input_gain, weight_gain):
    b, x = small_network(), picture(1, 3, 20, 20) * input_gain
    b.weights["w2"] *= weight_gain
    exact, fast = (guest("run", b.graph, b.weights, x, fast) for fast in (False, True))
    assert np.abs(exact).max() > 1e4
    assert np.array_equal(fast, exact)


def test_fast_is_finite_on_dither_with_the_authors_weights(guest, data):
    model = open_model(data / "weights/reprfn_ntire_x4.pth")
    x = np.float32(np.random.default_rng(0).random((1, 3, 24, 24)) < 0.5)
    y = guest("run", model.graph, model.weights, x, fast=True)
    assert 65504 < np.abs(y).max() < np.inf


def test_upscale_from_file_to_file(python, tmp_path):
    pixels = (trial_input(open_model("real-x2"), 24, 18)[0].transpose(1, 2, 0) * 255).astype("u1")
    source, target = tmp_path / "small.png", tmp_path / "large.png"
    pyvips.Image.new_from_array(pixels).write_to_file(source)
    subprocess.run(
        [*python, "-m", "fastsr", "upscale", source, "-o", target, "-s", "2"], check=True
    )
    expected = fastsr.Upscaler("real-x2", device="cpu")(pixels)
    np.testing.assert_allclose(pyvips.Image.new_from_file(target).numpy(), expected, atol=1)
