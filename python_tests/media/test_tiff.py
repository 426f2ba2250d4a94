"""TIFFs as scanners, editors and libraries write them."""

import struct
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastsr.media.tiff import tidy_tiff
from python_tests.media.pictures import enlarged, load, scene

RGB, RGBA = scene(40, 48), scene(40, 48, 4)


def encoded(*pages, byteorder="<", bigtiff=False, **options):
    """A page under 20 rows is marked as a thumbnail."""
    with tifffile.TiffWriter(file := BytesIO(), byteorder=byteorder, bigtiff=bigtiff) as tiff:
        for page in pages:
            tiff.write(page, subfiletype=int(len(page) < 20), software="scanner", **options)
    return file.getvalue()


def unsorted(content):
    return content[:10] + content[22:34] + content[10:22] + content[34:]


def edited(content, old, new):
    assert old in content
    return content.replace(old, new)


def unended(content):
    return edited(content, b"scanner\0", b"scanners")


def as_opencv(content):
    """ExtraSamples becomes the default SampleFormat."""
    return edited(content, struct.pack("<HHIH", 338, 3, 1, 2), struct.pack("<HHIH", 339, 3, 1, 1))


HABITS = {
    "unsorted tags": (unsorted(encoded(RGB)), RGB),
    "unended text": (unended(encoded(RGB)), RGB),
    "unended text, big": (unended(encoded(RGB, byteorder=">", bigtiff=True)), RGB),
    "unmarked alpha": (as_opencv(encoded(RGBA)), RGBA),
    "thumbnail last": (encoded(RGB, RGB[::4, ::4]), RGB),
    "thumbnail first": (encoded(RGB[::4, ::4], RGB, byteorder=">"), RGB),
}


@pytest.mark.parametrize("habit", HABITS)
def test_harmless_habits_change_nothing(tmp_path, upscale, habit):
    content, pixels = HABITS[habit]
    (tmp_path / "a.tif").write_bytes(content)
    upscale(tmp_path / "a.tif", "-o", tmp_path / "b.png")
    np.testing.assert_array_equal(load(tmp_path / "b.png"), enlarged(pixels))


def test_mending_keeps_the_pages_in_order(tmp_path, upscale):
    (tmp_path / "a.tif").write_bytes(encoded(RGB, RGB[::4, ::4], 255 - RGB))
    upscale(tmp_path / "a.tif")
    pages = tifffile.imread(tmp_path / "a_x2.tif")
    np.testing.assert_array_equal(pages, [enlarged(RGB), enlarged(255 - RGB)])


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}, {"compression": "zlib"}])
def test_mending_does_not_hide_a_cut(tmp_path, upscale, layout):
    (tmp_path / "a.tif").write_bytes(unsorted(encoded(RGB, **layout))[:-30])
    assert "truncated" in upscale(tmp_path / "a.tif", status=1).stderr


def test_what_libvips_would_misread_is_refused(tmp_path, upscale):
    (tmp_path / "a.tif").write_bytes(encoded(RGBA, photometric="rgb", extrasamples=[0]))
    assert "not marked as transparency" in upscale(tmp_path / "a.tif", status=1).stderr
    Image.fromarray(RGB).convert("YCbCr").save(tmp_path / "b.tif")
    assert "YCbCr" in upscale(tmp_path / "b.tif", status=1).stderr


def test_clean_files_and_loops_are_left_to_libtiff():
    content = encoded(RGB)
    link = 10 + 12 * content[8]
    looped = unsorted(content)[:link] + content[4:8] + content[link + 4 :]
    assert tidy_tiff(BytesIO(content)) is tidy_tiff(BytesIO(looped)) is None


@given(st.sampled_from(list(HABITS)), st.integers(2, 300), st.binary(min_size=1))
def test_damage_gives_a_value_error_or_a_bounded_result(habit, at, noise):
    content = HABITS[habit][0]
    with suppress(ValueError):
        mended = tidy_tiff(BytesIO(content[:at] + noise + content[at + len(noise) :]))
        assert len(mended or b"") < 3 * len(content)
