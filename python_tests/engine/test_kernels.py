"""The kernels against torch. test_isas.py runs this file again for each instruction set."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

import _fastsr
import fastsr
from fastsr.runtime import graph as g
from python_tests.engine.graphs import (
    Builder,
    assert_close,
    networks,
    picture,
    run,
    small_network,
    widths,
)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@settings(max_examples=120)
@given(networks(), st.integers(1, 3), pairs(5, 40))
def test_random_graphs_match_torch(b, batch, size):
    x = picture(batch, b.channels[0], *size)
    assert_close(run(b.network(), x), b.reference(x))


@settings(max_examples=60)
@given(widths, widths, pairs(1, 70))
def test_3x3_at_any_width_and_size(inputs, outputs, size):
    b = Builder(inputs)
    b.conv(0, outputs)
    x = picture(1, inputs, *size)
    assert_close(run(b.network(), x), b.reference(x))


@settings(max_examples=60)
@given(
    pairs(1, 6), st.integers(1, 3), pairs(1, 5), pairs(1, 3), pairs(0, 6), pairs(1, 3), st.data()
)
def test_any_window(channels, groups, size, stride, padding, dilation, data):
    b = Builder(channels[0] * groups)
    geometry = {"stride": stride, "padding": padding, "dilation": dilation}
    b.conv(0, channels[1] * groups, size, groups, data.draw(st.booleans()), **geometry)
    x = picture(2, b.channels[0], *data.draw(pairs(1, 30)))
    assume(all(x.shape[2 + i] + 2 * padding[i] > (size[i] - 1) * dilation[i] for i in (0, 1)))
    assert_close(run(b.network(), x), b.reference(x))


@settings(max_examples=60)
@given(widths, widths, st.tuples(st.booleans(), st.booleans()), pairs(5, 70), st.data())
def test_folded_attention_whatever_is_read_again(channels, width, biases, size, data):
    b = Builder(channels)
    result = b.attention(0, width, biases)
    if again := data.draw(st.none() | st.sampled_from(range(4, result))):
        b.concat(again, result)
    x = picture(1, channels, *size)
    assert_close(run(b.network(), x), b.reference(x))


@given(widths, st.sampled_from(["nearest", "bilinear", "bicubic"]), st.integers(1, 5), pairs(1, 9))
def test_enlarging_tiny_pictures(channels, mode, scale, size):
    b = Builder(channels)
    b.add(g.Resize((0,), mode, scale))
    x = picture(1, channels, *size)
    assert_close(run(b.network(), x), b.reference(x))


@st.composite
def laid_out(draw, shape, dtype):
    """An array with its axes in any order in memory, some reversed or with gaps, and its base."""
    order = draw(st.sampled_from([(0, 1, 2, 3), (0, 2, 3, 1)]) | st.permutations(range(4)))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    base = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
    return base.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)], base


@settings(max_examples=150)
@given(
    widths, st.integers(1, 5), pairs(1, 35), st.sampled_from(["u1", "u2", "f2", "f4"]), st.data()
)
def test_any_strides_and_dtype_pass_through_unchanged(channels, scale, size, dtype, data):
    b = Builder(channels * scale**2)
    b.shuffle(0, scale)
    x, _ = data.draw(laid_out((2, b.channels[0], *size), dtype))
    out, base = data.draw(laid_out((2, channels, size[0] * scale, size[1] * scale), dtype))
    x[...] = picture(*x.shape) * (np.iinfo(dtype).max if "u" in dtype else 1)
    run(b.network(), x, out=out)
    assert np.array_equal(out, b.reference(x.astype(np.float32)))
    out[...] = 0
    assert not base.any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_floats_convert_as_in_torch(dtype):
    def converted(x, to):
        out = torch.empty_like(x, dtype=to)
        views = [(t.data_ptr(), str(t.dtype)[6:], t.shape, t.stride()) for t in (x, out)]
        Builder(1).network().run(*views, 1)
        torch.testing.assert_close(out, x.to(to), rtol=0, atol=0, equal_nan=True)
        return out

    every = torch.arange(-(2**15), 2**15).short().view(dtype).view(1, 1, 256, 256)
    singles = converted(every, torch.float32)
    for between in (0, 0xFFF, 0x1000, 0x1001, 0x7FFF, 0x8000, 0x8001):
        converted((singles.view(torch.int32) + between).view(torch.float32), dtype)


def test_integers_are_rounded_and_clamped():
    x = np.array([-3, 0.4 / 255, 0.6 / 255, 254.6 / 255, 7, np.inf, np.nan], np.float32)
    out = run(Builder(1).network(), x.reshape(1, 1, 1, -1), dtype=np.uint8)
    assert out.ravel().tolist() == [0, 0, 1, 255, 255, 255, 0]


@pytest.mark.parametrize("kind", [g.Sigmoid, g.Silu, g.Tanh, g.Gelu])
def test_activations_over_their_whole_range(kind):
    b = Builder(1)
    b.add(kind((0,)))
    x = np.r_[np.linspace(-20, 20, 4001), -1e30, -1e6, -90, 90, 1e6, 1e30, np.nan]
    x = x.astype(np.float32).reshape(1, 1, 1, -1)
    np.testing.assert_allclose(run(b.network(), x), b.reference(x), rtol=1e-6, atol=2e-6)


def decibels(result, expected):
    return 10 * np.log10(np.mean(expected**2) / np.mean((result - expected) ** 2))


@pytest.mark.parametrize("channels", [16, 24, 33, 68])
@pytest.mark.parametrize("size", [(32, 32), (48, 90)])
def test_fast_is_close_but_not_exact(channels, size):
    b = small_network(channels)
    network, x = b.network(), picture(1, 3, *size)
    fast = run(network, x, fast=True)
    assert decibels(fast, b.reference(x)) > 45
    # Without VNNI, 16-bit products may not repay their scaling in so narrow a layer.
    too_narrow = {"avx2": channels == 16 and size == (48, 90), "avx512bw": channels == 16}
    if not too_narrow.get(_fastsr.isa()):
        assert np.array_equal(fast, run(network, x)) != _fastsr.has_fast_kernels()


def test_fast_keeps_huge_values_to_their_own_tiles():
    b = Builder(48)
    b.conv(0, 48)
    x = picture(1, 48, 48, 96)
    x[..., :48] *= 1e9
    fast, expected = run(b.network(), x, fast=True), b.reference(x)
    assert decibels(fast[..., :48], expected[..., :48]) > 45
    assert decibels(fast[..., 54:], expected[..., 54:]) > 45


def test_fast_sums_do_not_overflow_when_every_product_has_one_sign():
    b = Builder(96)
    b.conv(0, 16)
    b.weights["w0"][...] = 1
    x = np.ones((1, 96, 24, 24), np.float32)
    assert_close(run(b.network(), x, fast=True), b.reference(x), 2e-2)


in_fixed_point = pytest.mark.skipif("avx" not in _fastsr.isa(), reason="no int16 kernels")


@in_fixed_point
def test_fast_copes_with_large_activations_that_have_small_weights():
    b = Builder(48)
    b.conv(0, 48)
    x = picture(1, 48, 48, 48)
    x[:, :2] *= 1000
    b.weights["w0"][:, :2] /= 1000
    assert decibels(run(b.network(), x, fast=True), b.reference(x)) > 40


@in_fixed_point
def test_fast_is_as_close_on_faint_outputs_as_on_strong_ones():
    b = Builder(48)
    b.conv(0, 48, bias=False)
    b.weights["w0"][:24, 24:] = b.weights["w0"][24:, :24] = 0
    b.weights["w0"][:24] *= 1e-6
    x = picture(1, 48, 48, 48)
    assert decibels(run(b.network(), x, fast=True)[:, :24], b.reference(x)[:, :24]) > 45


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_in_fast_a_broken_filter_spoils_its_own_output_alone(fault):
    b = Builder(48)
    b.conv(0, 48)
    b.weights["w0"][0, 0, 1, 1] = fault
    y = run(b.network(), picture(1, 48, 48, 48), fast=True)
    assert np.isfinite(y[:, 1:]).all() and not np.isfinite(y[:, 0]).any()


@pytest.mark.parametrize("size", [(1, 1), (14, 33), (90, 125)])
def test_the_authors_network_on_a_photograph(data, size):
    model = fastsr.load(data / "weights/reprfn_ntire_x4.pth")
    photograph = np.array(Image.open(data / "benchmarks/Set14/LR_bicubic/X4/zebrax4.png"))
    x = torch.from_numpy(photograph[: size[0], : size[1]]).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        assert (model(x) - model.train()(x)).abs().max() < 1e-4
