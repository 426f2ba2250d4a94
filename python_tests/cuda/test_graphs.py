"""Every primitive and every path through the kernels, against torch in float64."""

import mmap

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fastsr.runtime import graph as g
from python_tests.cuda.checks import (
    LAYOUTS,
    TOLERANCES,
    assert_graph_matches,
    fp32_precision,
    graph_error,
    noise,
)
from python_tests.engine.graphs import Builder, networks

pytestmark = pytest.mark.usefixtures("reaches_the_kernels")
dtypes = st.sampled_from(list(TOLERANCES))
each_dtype = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def pairs(*values):
    return st.tuples(st.sampled_from(values), st.sampled_from(values))


@settings(max_examples=60)
@given(networks(), dtypes, st.integers(1, 2), pairs(5, 9, 17), st.sampled_from(LAYOUTS))
def test_random_networks(device, built, dtype, batch, size, layout):
    x = noise(batch, built.channels[0], *size, dtype=dtype).contiguous(memory_format=layout)
    assert_graph_matches(built, x, device)


@settings(max_examples=60)
@given(
    dtype=dtypes,
    groups=st.sampled_from([1, 1, 3]),
    widths=pairs(1, 5, 16, 19),
    kernel=pairs(1, 2, 3, 5),
    stride=st.just((1, 1)) | pairs(1, 2, 3),
    dilation=st.just((1, 1)) | pairs(1, 2),
    padding=pairs(0, 1, 4),
    size=pairs(1, 6, 16, 21),
)
def test_any_convolution(device, dtype, groups, widths, kernel, stride, dilation, padding, size):
    axes = zip(size, padding, kernel, dilation, strict=True)
    assume(all(side + 2 * p > (k - 1) * d for side, p, k, d in axes))
    b = Builder(widths[0] * groups)
    b.conv(0, widths[1] * groups, kernel, groups, stride=stride, dilation=dilation, padding=padding)
    assert_graph_matches(b, noise(1, b.channels[0], *size, dtype=dtype), device)


@each_dtype
@pytest.mark.parametrize("size", [(1, 1), (3, 3)], ids=str)
@pytest.mark.parametrize("inputs", [3, 32, 120], ids=["1 chunk", "resident", "streamed"])
def test_blocks_that_take_several_tiles(device, dtype, size, inputs):
    b = Builder(inputs)
    b.conv(0, 72, size)
    assert_graph_matches(b, noise(3, inputs, 3, 18, dtype=dtype), device)


def test_a_card_with_little_shared_memory(device, card, monkeypatch):
    card.shared_bytes, card.multiprocessors = 100 << 10, 2
    monkeypatch.setattr(torch.Tensor, "get_device", lambda _: 1)
    monkeypatch.setattr("fastsr.ops.cuda.self_check", lambda *_: None)
    b = Builder(48)
    b.conv(b.conv(0, 96), 48)
    assert_graph_matches(b, noise(1, 48, 5, 70, dtype=torch.float16), device)


@each_dtype
def test_more_sources_and_steps_than_a_launch_holds(device, dtype):
    b = Builder(3)
    x = b.conv(b.concat(*[b.conv(0, 1 + i % 5, (1, 1)) for i in range(14)]), 3, (1, 1))
    for _ in range(5):
        x = b.add(g.Add((b.add(g.Tanh((x,))), 0)))
    assert_graph_matches(b, noise(1, 3, 5, 17, dtype=dtype), device)


@each_dtype
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize(("channels", "scale"), [(1, 4), (3, 4), (4, 3), (5, 2)])
def test_a_last_shuffle(device, dtype, layout, channels, scale):
    b = Builder(5)
    b.shuffle(b.conv(0, channels * scale**2, (1, 1)), scale)
    x = noise(2, 5, 17, 18, dtype=dtype).contiguous(memory_format=layout)
    assert_graph_matches(b, x, device)


@each_dtype
def test_a_concatenation_shuffled_by_four(device, dtype):
    b = Builder(5)
    b.shuffle(b.concat(0, b.conv(0, 27)), 4)
    assert_graph_matches(b, noise(2, 5, 3, 17, dtype=dtype), device)


def test_a_planar_shuffle_by_four_takes_no_launch(device, card):
    def launches(scale):
        b = Builder(3)
        b.shuffle(b.conv(0, 3 * scale**2), scale)
        before = card.launches
        assert_graph_matches(b, noise(1, 3, 2, 2), device)
        return card.launches - before

    launches(4)  # Includes the self-check.
    assert launches(4) == launches(2) - 1


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("channels", [2, 18])
@pytest.mark.parametrize("size", [(1, 1), (7, 19)], ids=str)
def test_resize(device, mode, channels, size):
    b = Builder(channels)
    b.add(g.Resize((0,), mode, 3))
    assert_graph_matches(b, noise(2, channels, *size), device)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x[:, :16, 1:, ::2],
        lambda x: x[:, 3:19],
        lambda x: x[:, 16:].transpose(2, 3),
        lambda x: x[:1, :16, :, :1].expand(2, 16, 6, 5),
    ],
    ids=["cropped", "misaligned", "transposed", "broadcast"],
)
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_any_strides(device, arrange, layout):
    b = Builder(16)
    b.add(g.Add((b.conv(0, 16), 0)))
    x = noise(2, 32, 6, 9, dtype=torch.float16).to(device, memory_format=layout)
    assert_graph_matches(b, arrange(x), device)


@pytest.mark.parametrize("axis", [0, 2, 3])
@pytest.mark.parametrize("channels", [3, 16], ids=["copied", "in place"])
def test_offsets_past_32_bits(device, axis, channels):
    count = (1 << 32) + 4096
    if device == "cpu":  # Only the pages that are touched exist.
        memory = torch.frombuffer(mmap.mmap(-1, 2 * count), dtype=torch.float16)
    elif torch.cuda.mem_get_info()[0] < 3 * count:
        pytest.skip("needs 12 GiB on the GPU")
    else:
        memory = torch.empty(count, dtype=torch.float16, device=device)
    strides = [144, 1, 48, 16]
    strides[axis] = 1 << 31
    x = memory.as_strided((3, channels, 3, 3), strides)
    b = Builder(channels)
    b.add(g.Add((b.conv(0, channels), 0)))
    assert_graph_matches(b, x.copy_(noise(*x.shape)), device)


def test_float32_follows_torchs_tf32_setting(device):
    b = Builder(48)
    b.conv(0, 48)
    x = noise(1, 48, 9, 17)
    assert graph_error(b, x, device) < 2e-6
    with fp32_precision("tf32"):
        assert 5e-5 < graph_error(b, x, device) < 1e-3
