from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastsr.media import structure
from python_tests.media.pictures import scene


def encoded(format, **options):
    Image.fromarray(scene()).save(file := BytesIO(), format, **options)
    return file.getvalue()


GIF = encoded("GIF", save_all=True, append_images=[Image.fromarray(scene(seed=1))], loop=0)
# A thumbnail has an end marker of its own, long before that of the picture.
JPEG = encoded("JPEG", comment=encoded("JPEG"))
CHECKS = [(structure.whole_gif, GIF), (structure.tidy_jpeg, JPEG)]


@pytest.mark.parametrize(("check", "content"), CHECKS, ids=["GIF", "JPEG"])
def test_whole_files_pass_and_every_cut_is_noticed(check, content):
    assert check(content + b"more") == content + b"more"
    for length in range(len(content)):
        with pytest.raises(ValueError, match="truncated"):
            check(content[:length])


@given(st.sampled_from(CHECKS), st.integers(2, 700), st.binary(min_size=1))
def test_damage_gives_a_value_error_or_no_more_bytes(case, at, noise):
    check, content = case
    with suppress(ValueError):
        assert len(check(content[:at] + noise + content[at:])) <= len(content) + len(noise) + 1
