"""Full-reference scores of HW or HWC pictures whose values run from 0 to 255."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastsr.runtime.colour import LUMA

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5


def luma(rgb: np.ndarray) -> np.ndarray:
    """BT.601 studio-range Y, from 16 to 235, not rounded."""
    return 16 + rgb @ LUMA[0]


def psnr(result: np.ndarray, target: np.ndarray) -> float:
    result, target = _as_floats(result, target)
    error = np.mean((result - target) ** 2)
    return 10 * math.log10(255**2 / error) if error else math.inf


def ssim(result: np.ndarray, target: np.ndarray) -> float:
    """Wang et al. (2004), averaged over channels and the windows that lie inside the picture."""
    a, b = _as_floats(result, target)
    if min(a.shape[:2]) < SSIM_WINDOW:
        raise ValueError(f"SSIM needs at least {SSIM_WINDOW} pixels a side, not {a.shape[:2]}")
    mean_a, mean_b = _local_mean(a), _local_mean(b)
    cross, power = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = _local_mean(a * b) - cross, _local_mean(a * a + b * b) - power
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    return float(
        np.mean((2 * cross + c1) / (power + c1) * (2 * covariance + c2) / (variances + c2))
    )


def _as_floats(result: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if result.shape != target.shape:
        raise ValueError(f"cannot compare the shapes {result.shape} and {target.shape}")
    return np.asarray(result, np.float64), np.asarray(target, np.float64)


def _local_mean(values: np.ndarray) -> np.ndarray:
    window = np.exp(-0.5 * ((np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2) / SSIM_SIGMA) ** 2)
    for axis in (0, 1):
        values = sliding_window_view(values, SSIM_WINDOW, axis) @ (window / window.sum())
    return values
