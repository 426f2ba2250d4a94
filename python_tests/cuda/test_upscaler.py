"""Upscaler on a card: pictures in host memory, in tiles."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import fastsr
from fastsr.runtime import cuda
from fastsr.runtime import graph as g
from python_tests.engine.graphs import Builder, assert_close, picture, run, small_network
from python_tests.forking import assert_passes_in_a_fork

pytestmark = pytest.mark.usefixtures("emulated")


def pixels(shape, dtype=np.uint8):
    top = 1 if dtype == np.float32 else np.iinfo(dtype).max
    return (picture(*shape) * top).astype(dtype)


def on_both(model, image, precision="exact", **options):
    actual = fastsr.Upscaler(model, "cuda", precision, **options)(image)
    return actual.astype(float), fastsr.Upscaler(model, "cpu", **options)(image).astype(float)


@pytest.fixture(scope="module")
def models():
    torch.manual_seed(0)
    return {
        "rgb": fastsr.Compact(2, channels=8, depth=1).to_saved(),
        "luma": fastsr.PRCN(3, widths=(8, 5), depth=1).to_saved(),
    }


@pytest.fixture(scope="module")
def authors(data):
    return data / "weights/reprfn_ntire_x4.pth"


@pytest.mark.parametrize("colour", ["rgb", "luma"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 18, 2), (17, 3, 3), (4, 5, 4)], ids=str)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_every_kind_of_picture(models, colour, shape, dtype):
    actual, expected = on_both(models[colour], pixels(shape, dtype))
    assert np.abs(actual - expected).max() <= (1e-5 if dtype == np.float32 else 1)
    assert abs((actual - expected).mean()) < 0.1  # Rounded, not truncated.


def test_the_ensembles_flipped_and_transposed_views(models):
    assert_close(*on_both(models["rgb"], pixels((5, 7, 3), np.float32), ensemble=True))


def test_auto_takes_the_card(models):
    assert fastsr.Upscaler(models["rgb"]).device == "cuda:0"


@pytest.mark.parametrize("arithmetic", ["float16", "bfloat16", "tf32", "float32"])
def test_the_self_check_passes(arithmetic):
    cuda.self_check(0, arithmetic)


def test_progress_reaches_one(models):
    shares = []
    fastsr.Upscaler(models["rgb"], "cuda")(pixels((2, 2, 3)), progress=shares.append)
    assert shares[-1] == 1


def test_a_call_from_progress_is_refused_and_does_not_hang(models, card):
    up = fastsr.Upscaler(models["rgb"], "cuda")
    with pytest.raises(ValueError, match="its own progress"):
        up(pixels((96, 96, 3)), progress=lambda _: up(pixels((2, 2, 3))))
    assert up(pixels((2, 2, 3))).shape == (4, 4, 3)


def test_threads_share_the_copies():
    b = Builder(12)
    b.shuffle(0, 2)
    x = picture(3, 12, 101, 150)
    assert np.array_equal(run(cuda.HostNetwork(b.graph, b.weights), x, threads=3), b.reference(x))


def test_accuracy_on_a_photograph(authors, data):
    from fastsr.evaluation.benchmark import read_rgb  # A GPU machine may lack libvips.

    photograph = data / "benchmarks/Set5/LR_bicubic/X4/butterflyx4.png"
    image = read_rgb(photograph)[20:35, 20:37].astype(np.float32) / 255
    exact, expected = on_both(authors, image)
    fast = fastsr.Upscaler(authors, "cuda", "fast")(image)
    assert np.abs(exact - expected).max() <= 1e-4
    assert -10 * np.log10(np.mean((fast - expected) ** 2)) >= 50


def test_float16_stays_finite_on_dither(authors):
    bayer = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])
    dither = np.tile(bayer, (6, 6)) < np.arange(24) * 16 / 24  # In float32 the result reaches 4e5.
    image = np.repeat(dither[..., None], 3, 2).astype(np.float32)
    assert np.isfinite(fastsr.Upscaler(authors, "cuda", "fast")(image)).all()


def test_float16_saturates():
    b = small_network(8)
    b.weights["w0"] *= 1e4
    b.weights["w2"] *= 1e4
    x = picture(1, 3, 9, 9)
    assert np.abs(b.reference(x)).max() > 1e6
    assert np.isfinite(run(cuda.HostNetwork(b.graph, b.weights), x, fast=True)).all()


@pytest.mark.parametrize("shape", [(1, 3, 70, 61), (7, 3, 11, 19)], ids=["tiles", "batches"])
@pytest.mark.parametrize("fast", [False, True])
def test_a_job_beyond_the_cards_memory_gives_the_same_bits(card, shape, fast):
    b = small_network(8)
    b.add(g.Add((len(b.nodes), b.add(g.Resize((0,), "bicubic", 2)))))
    x = picture(*shape)
    whole, tiled = (cuda.HostNetwork(b.graph, b.weights) for _ in range(2))
    for network in (whole, tiled):
        run(network, x[:0], fast=fast)  # Uploads the weights.
    room = card.free_bytes
    expected = run(whole, x, fast=fast)
    assert_close(expected, b.reference(x), 4e-3 if fast else 1e-5)
    card.free_bytes = (room - card.free_bytes) * 9 // 10
    assert np.array_equal(run(tiled, x, fast=fast), expected)


def test_a_card_too_full_for_any_tile(card, models):
    up = fastsr.Upscaler(models["rgb"], "cuda")
    up(pixels((1, 1, 3)))
    card.free_bytes = 0
    with pytest.raises(OSError, match="out of memory"):
        up(pixels((40, 40, 3)))


def test_an_old_card_is_named(card, models):
    card.major = 7
    with pytest.raises(ValueError, match=r"compute capability 7\.0.*need 8\.0"):
        fastsr.Upscaler(models["rgb"], "cuda")
    assert fastsr.Upscaler(models["rgb"]).device == "cpu"


def test_a_missing_card_is_named(models):
    with pytest.raises(ValueError, match="there is no CUDA device 99"):
        fastsr.Upscaler(models["rgb"], "cuda:99")


def test_a_faulty_card_gives_no_picture(card, models):
    out = np.zeros((4, 4, 3), np.uint8)
    up = fastsr.Upscaler(models["rgb"], "cuda:4", "fast")
    card.lost_launch = card.launches + 5
    for _ in range(2):  # Only the first try meets the fault.
        with pytest.raises(OSError, match="float16 kernels failed their self-check"):
            up(pixels((2, 2, 3)), out)
    assert not out.any()


@pytest.mark.parametrize(
    ("fault", "reason"), [("taken", "busy"), ("full", "out of memory"), ("wrong", "self-check")]
)
def test_auto_falls_back_to_the_cpu(card, models, monkeypatch, fault, reason):
    if fault == "taken":
        card.taken = True
    elif fault == "full":
        card.free_bytes = 0
    else:
        monkeypatch.setattr(cuda, "_probe_error", lambda *_: np.nan)
    image = pixels((5, 7, 3))
    with pytest.raises(OSError, match=reason):
        fastsr.Upscaler(models["rgb"], "cuda")(image)
    up = fastsr.Upscaler(models["rgb"])
    with pytest.warns(UserWarning, match=f"using the CPU.*{reason}") as warned:
        results = [up(image) for _ in range(2)]
    assert len(warned) == 1
    assert np.array_equal(results, [fastsr.Upscaler(models["rgb"], "cpu")(image)] * 2)


def test_other_cards_are_left_alone(card, models, monkeypatch):
    monkeypatch.setattr(cuda, "self_check", lambda *_: None)
    card.contexts = 0
    up = fastsr.Upscaler(models["rgb"], "cuda:5")
    with ThreadPoolExecutor() as pool:
        pool.submit(up, pixels((2, 2, 3))).result()
    del up
    assert card.contexts == 1 << 5


def test_a_forked_process(models):
    image = pixels((5, 7, 3))
    auto, explicit = (fastsr.Upscaler(models["rgb"], where) for where in ("auto", "cuda"))
    expected = fastsr.Upscaler(models["rgb"], "cpu")(image)
    auto(image), explicit(image)

    def child():
        with pytest.raises(OSError, match="spawn"):
            explicit(image)
        with pytest.warns(UserWarning, match="using the CPU"):
            assert np.array_equal(auto(image), expected)
        assert fastsr.Upscaler(models["rgb"]).device == "cpu"

    assert_passes_in_a_fork(child)
