"""The cache of packed weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastsr.ops import conv3x3, cpu
from python_tests.forking import assert_passes_in_a_fork
from python_tests.ops import references
from python_tests.ops.references import layer

X = torch.rand(1, 4, 5, 6, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def builds(monkeypatch, always_the_engine):
    built, build_network = [], cpu.build_network
    monkeypatch.setattr(cpu, "_cache", {})
    monkeypatch.setattr(cpu, "build_network", lambda *a: built.append(1) or build_network(*a))
    return built


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_weights_are_packed_once_and_again_when_they_change(builds, dtype, layout):
    weight = layer(4, 4)[0].to(dtype, memory_format=layout)
    for _ in range(2):
        weight.data[3, 1, 2, 0] += 1  # which leaves the tensor's version as it was
        for _ in range(3):
            assert_close(conv3x3(X, weight), references.conv3x3(X, weight.float()))
    assert len(builds) == 2


def test_views_of_one_address_are_told_apart():
    weight = layer(4, 8)[0]
    for view in weight, weight[:2], weight.mT, weight:
        assert_close(conv3x3(X, view), references.conv3x3(X, view))


def test_an_entry_goes_with_its_weights():
    weight, bias = layer(4, 4)
    conv3x3(X, weight, bias)
    assert len(cpu._cache) == 1
    del bias
    assert not cpu._cache


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cpu, "CACHE_LIMIT", 20_000)
    weight = layer(4, 4)[0]
    for step in range(20):
        conv3x3(X, weight, slope=step / 20)
    assert 1 < len(cpu._cache) < 6


def test_threads_share_it(monkeypatch):
    monkeypatch.setattr(cpu, "CACHE_LIMIT", 10_000)
    layers = [layer(4, 4) for _ in range(5)] * 20
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: conv3x3(X, *pair), layers))
    assert_close(results, [references.conv3x3(X, *pair) for pair in layers])


def test_a_forked_child_does_not_wait_for_torchs_threads():
    x, weight = torch.rand(1, 16, 64, 64), torch.rand(16, 16, 3, 3)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        expected = conv3x3(x, weight).numpy()
        assert_passes_in_a_fork(
            lambda: np.testing.assert_array_equal(conv3x3(x, weight).numpy(), expected)
        )
    finally:
        torch.set_num_threads(threads)
