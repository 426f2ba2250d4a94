import json
from functools import partial

import pytest

import fastsr
from python_tests.command import run


@pytest.fixture(scope="module")
def info(tmp_path_factory):
    path = tmp_path_factory.mktemp("info") / "model.safetensors"
    fastsr.RepRFN(plain=True).to_saved(origin="a\x1b[2Jtest", licence="CC0").save(path)
    return partial(run, "info", path, color=True)


def test_info_describes_and_counts(info):
    assert info().output.splitlines() == [
        "architecture   RepRFN(scale=4, channels=48, blocks=4, plain=True)",
        "scale          4",
        "colour         rgb",
        "origin         a [2Jtest",
        "licence        CC0",
        "parameters     401,504",
        "multiply-adds  25.18 G for 256×256 (384.2 k a pixel)",
        "activations    81.88 M for 256×256",
        "convolutions   39",
    ]


def test_info_as_json_for_another_size(info):
    fields = json.loads(info("--json", "--size", "320x180").output)
    assert (fields["architecture"], fields["width"], fields["height"]) == ("RepRFN", 320, 180)
    assert fields["multiply_adds"] == pytest.approx(22.1e9, rel=0.01)
    assert info("--size", "0x180").exit_code == 2
