import json

import numpy as np
import pytest
import pyvips

import fastsr
from fastsr.evaluation.metrics import luma, psnr
from fastsr.runtime.resampling import enlarge, shrink
from python_tests.command import run
from python_tests.models.samples import tiny

PICTURE = enlarge(np.random.default_rng(0).integers(0, 256, (14, 15, 3), np.uint8), 3)
BICUBIC = "-m", "bicubic", "--scale", 2


def report(*arguments):
    result = run("eval", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def write(path, pixels):
    path.parent.mkdir(exist_ok=True)
    pyvips.Image.new_from_array(pixels).pngsave(str(path))


def score(result, target, channels=luma):
    return pytest.approx(psnr(channels(result)[2:-2, 2:-2], channels(target)[2:-2, 2:-2]))


@pytest.fixture
def hr(tmp_path):
    write(tmp_path / "hr/a.png", PICTURE)
    (tmp_path / "hr/notes.txt").write_text("not a picture")
    return tmp_path / "hr"


@pytest.mark.parametrize(
    ("name", "psnr", "ssim"), [("Set5", 32.196, 0.8949), ("Set14", 28.648, 0.7822)]
)
def test_the_authors_weights(data, name, psnr, ssim):
    weights = data / "weights/reprfn_ntire_x4.pth"
    scores = report("-m", weights, "--hr", data / "benchmarks" / name / "HR")
    assert scores["psnr"] == pytest.approx(psnr, abs=0.005)
    assert scores["ssim"] == pytest.approx(ssim, abs=0.0002)


@pytest.mark.parametrize(("scale", "psnr"), [(2, 33.66), (3, 30.39), (4, 28.42)])
def test_the_published_bicubic_baseline(data, scale, psnr):
    scores = report("-m", "bicubic", "--scale", scale, "--hr", data / "benchmarks/Set5/HR")
    assert scores["psnr"] == pytest.approx(psnr, abs=0.02)


def test_the_protocol_is_printed_with_each_score_and_the_mean(hr):
    write(hr / "b.png", PICTURE[..., 0])
    scores, output = report(*BICUBIC, "--hr", hr), run("eval", *BICUBIC, "--hr", hr).output
    first, second = scores["images"]
    assert scores["psnr"] == pytest.approx((first["psnr"] + second["psnr"]) / 2)
    assert "MATLAB" in output and "2 px cropped" in output
    assert f"{second['psnr']:.3f}  {second['ssim']:.4f}  b.png" in output
    assert f"{scores['psnr']:.3f}  {scores['ssim']:.4f}  mean of 2" in output


def test_baselines_rgb_crop_and_jpeg(hr):
    small, target, centre = shrink(PICTURE, 2), PICTURE[:, :44], PICTURE[11:31, 12:32]
    clean = report(*BICUBIC, "--hr", hr)["psnr"]
    assert clean == score(enlarge(small, 2), target)
    lanczos = report("-m", "lanczos", "--scale", 2, "--hr", hr)["psnr"]
    assert lanczos == score(enlarge(small, 2, "lanczos"), target)
    rgb = report(*BICUBIC, "--hr", hr, "--rgb")["psnr"]
    assert rgb == score(enlarge(small, 2), target, np.asarray)
    cropped = report(*BICUBIC, "--hr", hr, "--crop", 20)["psnr"]
    assert cropped == score(enlarge(shrink(centre, 2), 2), centre)
    rough, fine = (report(*BICUBIC, "--hr", hr, "--jpeg", quality)["psnr"] for quality in (20, 90))
    assert rough < fine < clean


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_model_is_scored_through_upscaler(hr, tmp_path, ensemble):
    tiny("compact").save_pretrained(tmp_path)
    result = fastsr.Upscaler(tmp_path, ensemble=ensemble)(shrink(PICTURE, 2))
    scores = report("-m", tmp_path, "--hr", hr, *["--ensemble"] * ensemble)
    assert scores["psnr"] == score(result, PICTURE[:, :44])
    assert run("eval", "-m", tmp_path, "--hr", hr, "--scale", 4).exit_code == 2


@pytest.mark.parametrize("name", ["a.png", "ax2.png", "a_x2.png"])
def test_ready_made_inputs(hr, tmp_path, name):
    small = PICTURE[::2, :44:2]
    write(tmp_path / "lr" / name, small)
    arguments = *BICUBIC, "--hr", hr, "--lr", tmp_path / "lr"
    assert report(*arguments)["psnr"] == score(enlarge(small, 2), PICTURE[:, :44])
    cropped = score(enlarge(small[5:15, 6:16], 2), PICTURE[10:30, 12:32])
    assert report(*arguments, "--crop", 20)["psnr"] == cropped


def test_a_perfect_result_is_valid_json(tmp_path):
    write(tmp_path / "flat.png", np.full((20, 20), 7, np.uint8))
    assert report(*BICUBIC, "--hr", tmp_path)["psnr"] is None


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"lr/b.png": PICTURE}, ["--lr", "lr"], "one input for a.png"),
        ({"lr/a.png": PICTURE, "lr/ax2.png": PICTURE}, ["--lr", "lr"], "but it holds 2"),
        ({"lr/a.png": PICTURE}, ["--lr", "lr"], "should be 22×21"),
        ({}, ["--lr", "."], "no pictures in"),
        ({}, ["--crop", 64], "under 64 pixels"),
        ({"hr/small.png": PICTURE[:14]}, [], "small.png, less its border"),
    ],
)
def test_unusable_data_is_named(files, options, message, hr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, pixels in files.items():
        write(tmp_path / name, pixels)
    result = run("eval", *BICUBIC, "--hr", hr, *options)
    assert result.exit_code == 1 and message in result.output


def test_a_damaged_picture_is_named(hr):
    (hr / "cut.png").write_bytes((hr / "a.png").read_bytes()[:-500])
    result = run("eval", *BICUBIC, "--hr", hr)
    assert result.exit_code == 1 and "cut.png: " in result.output


def test_a_baseline_needs_a_scale(hr):
    assert run("eval", "-m", "bicubic", "--hr", hr).exit_code == 2
