"""The PSNR that each bundled model aims for."""

from functools import partial
from statistics import fmean

import pytest

import fastsr
from fastsr.evaluation.protocol import Protocol
from fastsr.runtime.resampling import enlarge


def score(function, *protocol, **options):
    return fmean(entry.psnr for entry in Protocol(*protocol, **options).scores(function))


@pytest.mark.parametrize(
    ("name", "pictures", "crop", "aim"),
    [
        ("reprfn-x4", "benchmarks/Set5/HR", None, 31.8),
        ("reprfn-x4", "benchmarks/Set14/HR", None, 28.4),
        ("reprfn-x3", "benchmarks/Set5/HR", None, 33.9),
        ("reprfn-x2", "benchmarks/Set5/HR", None, 37.6),
        ("tiny-x2", "benchmarks/Set5/HR", None, 36.8),
        ("prcn-x4", "faces/val", 128, 31.05),
    ],
)
def test_psnr(name, pictures, crop, aim, data, table):
    up = fastsr.Upscaler(name)
    table.floor(f"{name} on {pictures}", score(up, up.scale, data / pictures, crop=crop), "dB", aim)


@pytest.mark.parametrize(("jpeg", "aim"), [(None, 1), (60, 0.4)])
@pytest.mark.parametrize("name", ["real-x2", "real-x4"])
def test_gain_over_lanczos(name, jpeg, aim, data, table):
    up, set14 = fastsr.Upscaler(name), data / "benchmarks/Set14/HR"
    lanczos = partial(enlarge, scale=up.scale, kernel="lanczos")
    gain = score(up, up.scale, set14, jpeg=jpeg) - score(lanczos, up.scale, set14, jpeg=jpeg)
    table.floor(
        f"{name} over Lanczos, Set14 {f'JPEG {jpeg}' if jpeg else 'clean'}", gain, "dB", aim
    )
