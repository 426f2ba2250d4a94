import math

import numpy as np
import pytest
from skimage.metrics import structural_similarity

from fastsr.evaluation.metrics import luma, psnr, ssim


def test_luma_has_studio_range_and_is_not_rounded():
    colours = np.array([[0, 0, 0], [255, 255, 255], [255, 0, 0], [0, 0, 255]], np.uint8)
    np.testing.assert_allclose(luma(colours), [16, 235, 81.481, 40.966])


def test_psnr():
    black = np.zeros((2, 2), np.uint8)
    assert psnr(black, black + 51) == pytest.approx(20 * math.log10(5))
    assert psnr(black, black) == math.inf
    with pytest.raises(ValueError, match="shapes"):
        psnr(black, black[:1])


@pytest.mark.parametrize("shape", [(11, 30), (20, 17, 3)])
def test_ssim_agrees_with_scikit_image(shape):
    target, noise = np.random.default_rng(0).integers(0, 128, (2, *shape), np.uint8)
    expected = structural_similarity(
        target + noise,
        target,
        gaussian_weights=True,
        use_sample_covariance=False,
        channel_axis=2 if len(shape) == 3 else None,
    )
    assert ssim(target + noise, target) == pytest.approx(expected)
