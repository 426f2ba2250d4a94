import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastsr.evaluation.benchmark import read_rgb
from fastsr.runtime.resampling import enlarge, resize, shrink

sides = st.integers(1, 20)
kernels = st.sampled_from(["bicubic", "lanczos"])


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_shrinking_gives_the_files_that_matlab_made(data, scale):
    folder = data / "benchmarks/Set5"
    expected = read_rgb(folder / f"LR_bicubic/X{scale}/womanx{scale}.png")
    np.testing.assert_array_equal(shrink(read_rgb(folder / "HR/woman.png"), scale), expected)


def test_the_bicubic_kernel_and_its_mirrored_edge():
    impulses = np.array([[128.0, 0, 0, 0, 0, 0, 128, 0, 0]])
    expected = [140, 102, 26, -9, -3, 0, 0, 0, 0, -3, -9, 29, 111, 111, 29, -9, -3, 0]
    np.testing.assert_allclose(enlarge(impulses, 2), [expected] * 2, atol=1e-9)


@pytest.mark.parametrize("kernel", ["bicubic", "lanczos"])
@pytest.mark.parametrize("size", [(90, 131), (17, 20)])
def test_the_interior_agrees_with_pillow(kernel, size):
    pixels = np.random.default_rng(0).random((40, 50), np.float32)
    expected = Image.fromarray(pixels).resize(size[::-1], Image.Resampling[kernel.upper()])
    difference = resize(pixels, *size, kernel) - np.asarray(expected)
    assert np.abs(difference[8:-8, 8:-8]).max() < 1e-5


@given(sides, sides, sides, sides, kernels, st.sampled_from([(), (1,), (3,)]))
def test_a_flat_picture_stays_flat(height, width, new_height, new_width, kernel, channels):
    result = resize(np.full((height, width, *channels), 65535, "u2"), new_height, new_width, kernel)
    expected = np.full((new_height, new_width, *channels), 65535, "u2")
    np.testing.assert_array_equal(result, expected, strict=True)


def test_integers_are_clamped_and_floats_are_not():
    edge = np.array([[0, 0, 255, 255]], np.uint8)
    assert enlarge(edge, 2)[0].tolist() == [0, 0, 0, 52, 203, 255, 255, 255]
    assert enlarge(edge.astype(np.float32), 2).min() < 0


def test_shrinking_to_nothing_is_refused():
    with pytest.raises(ValueError, match="cannot resize"):
        shrink(np.zeros((3, 9)), 4)
