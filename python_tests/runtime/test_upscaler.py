import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fastsr
from fastsr.runtime import cuda, resampling
from fastsr.runtime.engine import build_network
from python_tests.media.pictures import scene, sharpener

DTYPES = [np.uint8, np.uint16, np.float32]


@cache
def module(colour):
    """Seeded, with results well inside [0, 1], where clamping hides nothing."""
    torch.manual_seed(0)
    if colour == "luma":
        model = fastsr.PRCN(scale=2, widths=(6, 4), depth=2)
        for parameter in model.parameters():
            parameter.data.normal_(0, 0.08)
        return model.eval()
    model = fastsr.RepRFN(scale=2, channels=8, blocks=1).fuse().eval()
    model.upsampler.conv.bias.data.fill_(0.5)
    return model


@cache
def upscaler(colour="rgb", **options):
    return fastsr.Upscaler(module(colour).to_saved(), "cpu", **options)


def in_torch(colour, pixels):
    """The module's plain layers on float HWC, padded as its smallest size demands."""
    height, width, _ = pixels.shape
    least = upscaler(colour).model.min_size
    padding = (0, max(least - height, 0)), (0, max(least - width, 0)), (0, 0)
    x = torch.tensor(np.pad(pixels, padding, "edge"), dtype=torch.float32).permute(2, 0, 1)
    with torch.no_grad():
        return module(colour).layers(x[None])[0].permute(1, 2, 0).numpy()[: 2 * height, : 2 * width]


def as_float(pixels):
    return pixels / (1 if pixels.dtype == np.float32 else np.iinfo(pixels.dtype).max)


def assert_rounds_to(result, expected):
    step = 0 if result.dtype == np.float32 else 1 / np.iinfo(result.dtype).max
    np.testing.assert_allclose(as_float(result), expected.clip(0, 1), atol=step / 2 + 1e-4)


def peak_bytes(function, *arguments):
    """The most that Python and numpy allocate during the call."""
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from(DTYPES))
def test_rgb_of_any_size_matches_torch(height, width, dtype):
    pixels = scene(height, width, dtype=dtype)
    result = upscaler()(pixels)
    assert (result.shape, result.dtype) == ((2 * height, 2 * width, 3), dtype)
    assert_rounds_to(result, in_torch("rgb", as_float(pixels)))


@pytest.mark.parametrize("size", [(24, 12_000), (6000, 24)])
def test_long_pictures_match_torch(size):
    pixels = scene(*size, dtype=np.uint16)
    assert_rounds_to(upscaler()(pixels), in_torch("rgb", as_float(pixels)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_luma_model_gets_luma_and_chroma_is_bicubic(dtype):
    from skimage.color import rgb2ycbcr, ycbcr2rgb

    pixels = scene(dtype=dtype)
    ycbcr = rgb2ycbcr(as_float(pixels))
    luma = in_torch("luma", ycbcr[..., :1] / 255) * 255
    expected = ycbcr2rgb(np.dstack([luma, resampling.enlarge(ycbcr[..., 1:], 2)]))
    assert_rounds_to(upscaler("luma")(pixels), expected)


@pytest.mark.parametrize("colour", ["rgb", "luma"])
def test_grey_is_the_brightness_of_its_rgb_twin(colour):
    grey = scene(channels=1, dtype=np.float32) / 2 + 0.25
    twin = upscaler(colour)(np.dstack([grey] * 3))
    assert_rounds_to(upscaler(colour)(grey), twin @ [0.299, 0.587, 0.114])
    assert upscaler(colour)(grey[..., None]).shape == (40, 56, 1)


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("dtype", DTYPES)
def test_alpha_is_bicubic_and_leaves_visible_colour_alone(channels, dtype):
    pixels = scene(channels=channels, dtype=dtype)
    result = upscaler()(pixels)
    assert_rounds_to(result[..., -1], resampling.enlarge(as_float(pixels[..., -1]), 2))
    np.testing.assert_array_equal(result[..., :-1], upscaler()(pixels[..., :-1]))


@given(st.integers(1, 80), st.sampled_from([2, 4]), st.floats(0, 1))
def test_hidden_colour_has_no_effect(side, channels, hidden_share):
    pixels = scene(side, 17, channels)
    hidden = np.random.default_rng(side).random((side, 17)) <= hidden_share
    pixels[hidden] = 0
    other = pixels.copy()
    other[hidden, :-1] = 255
    np.testing.assert_array_equal(upscaler()(pixels), upscaler()(other))
    assert (other[hidden, :-1] == 255).all()


def test_cut_out_has_no_halo():
    pixels = np.zeros((48, 48, 4), np.uint8)
    pixels[np.hypot(*np.mgrid[-24:24, -24:24]) < 11] = 200, 120, 40, 255
    result = fastsr.Upscaler(sharpener(4))(pixels)
    assert (result[result[..., 3] > 0, :3] == (200, 120, 40)).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [(20, 28), (3, 17)])
def test_ensemble_is_the_mean_of_eight_orientations(dtype, size):
    pixels = scene(*size, dtype=dtype)
    results = [
        np.rot90(in_torch("rgb", np.rot90(as_float(pixels)[::flip], turns)), -turns)[::flip]
        for flip in (1, -1)
        for turns in range(4)
    ]
    assert_rounds_to(upscaler(ensemble=True)(pixels), np.mean(results, 0))


@given(st.permutations(range(3)), st.sampled_from([1, -1, 2]), st.integers(1, 4))
def test_any_strides_in_and_out(order, step, channels):
    def scattered(shape):
        block = np.zeros([shape[axis] * abs(step) for axis in order], np.uint8)
        return block.transpose(np.argsort(order))[::step, ::step, ::step]

    pixels = np.atleast_3d(scene(channels=channels))
    source, out = scattered(pixels.shape), scattered((40, 56, channels))
    source[...] = pixels
    assert upscaler()(source, out) is out
    np.testing.assert_array_equal(out, upscaler()(pixels))


def test_out_may_hold_the_input():
    out = scene(40, 56)
    expected = upscaler()(out[:20, :28].copy())
    np.testing.assert_array_equal(upscaler()(out[:20, :28], out), expected)


def test_a_torch_module_is_a_source_and_other_objects_are_named():
    up = fastsr.Upscaler(module("rgb"), "cpu", threads=np.int64(1))
    np.testing.assert_array_equal(up(scene()), upscaler()(scene()))
    with pytest.raises(TypeError, match="not Conv2d"):
        fastsr.Upscaler(torch.nn.Conv2d(3, 3, 1))


def test_can_be_sent_to_another_process():
    up = upscaler(ensemble=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(up))(scene()), up(scene()))


@pytest.mark.parametrize(("threads", "there"), [(None, 77), (1, 1)])
def test_another_machine_counts_its_own_cores(monkeypatch, threads, there):
    sent = pickle.dumps(upscaler(threads=threads))
    monkeypatch.setattr("_fastsr.available_threads", lambda: 77)
    assert pickle.loads(sent).threads == there


def test_a_float_ensemble_sums_in_its_result():
    up, pixels = upscaler(ensemble=True), scene(100, 100, dtype=np.float32)
    out = np.full((200, 200, 3), np.nan, np.float32)
    assert peak_bytes(up, pixels, out) < 1.5 * out.nbytes and np.isfinite(out).all()


def test_other_byte_order():
    pixels = scene(dtype=np.uint16)
    np.testing.assert_array_equal(upscaler()(pixels.astype(">u2")), upscaler()(pixels))


def test_floats_come_back_in_range():
    checkerboard = (np.indices((16, 16)) // 4).sum(0).astype(np.float32) % 2
    result = fastsr.Upscaler(sharpener())(checkerboard)
    assert (result.min(), result.max()) == (0, 1)


@pytest.mark.parametrize(("channels", "copies"), [(1, 0.1), (3, 0.1), (4, 3)])
def test_numpy_holds_no_copy_of_the_result(channels, copies):
    pixels = scene(300, 400, channels)
    pixels[:150] = 0
    up = fastsr.Upscaler(sharpener(4))
    out = up(pixels)
    assert peak_bytes(up, pixels, out) < copies * pixels.nbytes


def test_threads_share_one_upscaler():
    up = fastsr.Upscaler(sharpener())
    pictures = [scene(channels=1 + seed % 4, seed=seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for pixels, result in zip(pictures, pool.map(up, pictures), strict=True):
            np.testing.assert_array_equal(result, up(pixels))


@pytest.mark.parametrize("ensemble", [False, True])
def test_progress_rises_to_one_and_can_stop_the_work(ensemble):
    shares = []
    upscaler(ensemble=ensemble)(scene(), progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        upscaler(ensemble=ensemble)(scene(), progress=lambda share: 1 / 0)


@pytest.mark.parametrize(
    ("pixels", "out", "cause"),
    [
        (np.zeros((8, 8, 3)), None, "dtype uint8, uint16 or float32, not float64"),
        (np.zeros((3, 8, 8), np.uint8), None, r"shape .* not \(3, 8, 8\)"),
        (np.zeros((1, 8, 8, 3), np.uint8), None, "shape"),
        (np.zeros((0, 8), np.uint8), None, "empty"),
        (np.full((8, 8), 255, np.float32), None, r"in \[0, 1\]"),
        (np.full((8, 8), np.nan, np.float32), None, "finite"),
        (scene(), np.zeros((40, 55, 3), np.uint8), r"out must have shape \(40, 56, 3\)"),
        (scene(), np.zeros((40, 56, 3), np.uint16), "dtype uint8"),
        (scene(), np.broadcast_to(np.uint8(0), (40, 56, 3)), "read-only"),
        (Image.new("P", (8, 8)), None, "not of mode P"),
        (scene(), [], "numpy array"),
    ],
)
def test_wrong_arrays_are_named(pixels, out, cause):
    with pytest.raises(ValueError, match=cause):
        upscaler()(pixels, out)


@pytest.mark.parametrize("option", [{"device": "gpu"}, {"precision": "half"}, {"threads": 0}])
def test_wrong_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        fastsr.Upscaler(sharpener(), **option)


@pytest.mark.parametrize(
    ("device", "present", "cards"),
    [("auto", False, []), ("auto", True, [0]), ("cuda:1", True, [1]), ("cpu", True, [])],
)
def test_device_chooses_the_card(monkeypatch, device, present, cards):
    asked = []

    def network_on(graph, weights, card, optional):
        asked.append(card)
        return build_network(graph, weights)

    monkeypatch.setattr(cuda, "available", lambda: present)
    monkeypatch.setattr(cuda, "HostNetwork", network_on)
    fastsr.Upscaler(sharpener(), device)(scene())
    assert asked == cards


def test_saved_model_runs_without_torch(tmp_path):
    module("luma").to_saved().save(tmp_path / "model.safetensors")
    program = (
        "import sys, numpy, fastsr;"
        "fastsr.Upscaler(sys.argv[1])(numpy.zeros((4, 4, 4), 'uint8'));"
        "assert not {'torch', 'pyvips'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "model.safetensors"], check=True)


def test_a_module_whose_training_diverged_is_refused():
    model = fastsr.Compact(2, channels=4, depth=1)
    model.body[0].bias.data[0] = torch.nan
    with pytest.raises(ValueError, match=r"not finite: body\.0\.bias"):
        fastsr.Upscaler(model)
