"""Bands, strips, threads and processes."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import _fastsr
from fastsr.runtime import graph as g
from python_tests.engine.graphs import Builder, assert_close, picture, run, small_network
from python_tests.forking import assert_passes_in_a_fork


@pytest.mark.parametrize("shape", [(1, 3, 37, 53), (1, 3, 330, 310), (7, 3, 20, 24)])
@pytest.mark.parametrize("fast", [False, True])
def test_results_do_not_depend_on_the_thread_count(shape, fast):
    network, x = small_network().network(), picture(*shape)
    alone = run(network, x, 1, fast)
    for threads in (2, 3, 5):
        assert np.array_equal(run(network, x, threads, fast), alone)


def test_a_picture_of_several_bands_matches_torch():
    b, x = small_network(), picture(1, 3, 701, 97)
    assert_close(run(b.network(), x, threads=1), b.reference(x))


def test_strips_give_the_whole_picture():
    # The tall window keeps all of the wide value alive: 170 MB, more than rows may take at once.
    b = Builder(3)
    wide = b.conv(0, 512, (1, 1))
    late = b.conv(b.conv(0, 3, (71, 1)), 3)
    b.shuffle(b.conv(b.attention(b.conv(b.concat(wide, late), 8, (1, 1)), 4), 12), 2)
    x = picture(1, 3, 48, 1801)
    assert_close(run(b.network(), x), b.reference(x))


def test_several_threads_share_one_network():
    network = small_network().network()
    pictures = [picture(1, 3, 20 + 9 * i, 90 - 7 * i) for i in range(8)] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: run(network, x), pictures))
    assert all(np.array_equal(y, run(network, x)) for x, y in zip(pictures, results, strict=True))


def test_a_forked_child_can_run():
    network, x = small_network().network(), picture(1, 3, 90, 90)
    expected = run(network, x)
    assert_passes_in_a_fork(lambda: np.testing.assert_array_equal(run(network, x), expected))


def test_a_fork_while_another_thread_packs_weights_can_run():
    b, x = Builder(256), picture(1, 256, 40, 40)
    b.conv(b.conv(b.conv(0, 256), 256), 256)
    network = b.network()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run, network, x)
        time.sleep(0.01)
        assert_passes_in_a_fork(lambda: run(network, x))


def test_progress_can_end_a_batch_of_small_pictures_part_of_the_way():
    b, last = Builder(1), 0
    for _ in range(60):
        last = b.conv(last, 64)
    b.conv(last, 1)

    def stop(share):
        raise KeyboardInterrupt(share)

    with pytest.raises(KeyboardInterrupt) as raised:
        run(b.network(), picture(64, 1, 128, 128), 2, progress=stop)
    assert raised.value.args[0] < 1


def test_progress_can_end_a_run_and_the_network_still_works():
    b = Builder(64)
    b.conv(b.conv(b.conv(0, 64), 64), 1, (1, 1))
    network, shares = b.network(), []

    def stop(share):
        shares.append(share)
        raise KeyboardInterrupt

    endless = np.broadcast_to(np.float32(0), (1, 64, 100_000, 400))
    with pytest.raises(KeyboardInterrupt):
        run(network, endless, dtype=np.uint8, progress=stop)
    assert 0 < shares[0] < 1
    x = picture(1, 64, 30, 30)
    assert_close(run(network, x), b.reference(x))


def test_an_empty_batch_gives_an_empty_result():
    assert run(small_network().network(), picture(0, 3, 16, 16)).shape == (0, 3, 32, 32)


@pytest.mark.parametrize("channels", [5, 4000])  # the second is worth sharing between threads
def test_holds_notices_any_changed_weight(channels):
    b = Builder(3)
    b.add(g.PRelu((b.conv(0, channels),), b.weight(channels)))
    network, arrays = b.network(), [b.weights[name] for name in b.graph.weight_names]
    addresses = [array.ctypes.data for array in arrays]
    for array in arrays:
        assert network.holds(addresses, 2)
        array.flat[-1] *= -1
        assert not network.holds(addresses, 2)
        array.flat[-1] *= -1


def test_threads_follow_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert _fastsr.available_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)
