"""Files from other people's encoders."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from python_tests.media.pictures import distance, enlarged, load, load_deep, names_in


def test_png_suite(data, upscale, tmp_path):
    upscale(data / "inputs/pngsuite", "-o", tmp_path)
    sources = sorted((data / "inputs/pngsuite").glob("*.png"))
    assert names_in(tmp_path) == [source.name for source in sources]
    for source in sources:
        result = load_deep(tmp_path / source.name)
        np.testing.assert_array_equal(result, enlarged(load_deep(source)), source.name)
        assert result.itemsize == (2 if source.stem.endswith("16") else 1)


@pytest.mark.parametrize("number", range(9))
def test_orientations(data, upscale, tmp_path, number):
    source = data / f"inputs/exif_orientation/Landscape_{number}.jpg"
    upscale(source, "-o", tmp_path / "a.jpg", "--width", 180)
    with Image.open(source) as before, Image.open(tmp_path / "a.jpg") as after:
        shown = np.asarray(ImageOps.exif_transpose(before).resize((180, 120)))
        assert distance(np.asarray(ImageOps.exif_transpose(after)), shown) < 5


def test_miscellany(data, upscale, tmp_path):
    upscale(data / "inputs/misc", "-o", tmp_path)
    for source in (data / "inputs/misc").iterdir():
        with Image.open(source) as before, Image.open(tmp_path / source.name) as after:
            assert after.size == (2 * before.width, 2 * before.height)
            assert getattr(after, "n_frames", 1) == getattr(before, "n_frames", 1)
            assert after.has_transparency_data == before.has_transparency_data
            if before.mode == "RGB":
                assert after.info.get("icc_profile") == before.info.get("icc_profile")
    assert load_deep(tmp_path / "rgb-3c-16b.tiff").dtype == np.uint16
    without_profile = load(data / "inputs/misc/cymk.jpg", "RGB")
    assert distance(load(tmp_path / "cymk.jpg")[::2, ::2], without_profile) < 45  # not inverted
