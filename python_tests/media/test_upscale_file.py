import subprocess
import sys

import numpy as np
import pytest

import fastsr
from python_tests.media.pictures import enlarged, load, names_in, save, scene, sharpener


def test_gives_what_the_command_gives(tmp_path, upscale, sharpener_file):
    source, shares = save(tmp_path / "a.png"), []
    upscale(source, "-o", tmp_path / "command.jpg", "--width", 50, "--quality", 70, "--ensemble")
    options = {"width": 50, "quality": 70, "ensemble": True, "progress": shares.append}
    target = fastsr.upscale_file(str(source), tmp_path / "call.jpg", sharpener_file, **options)
    assert target.read_bytes() == (tmp_path / "command.jpg").read_bytes()
    assert shares[-1] == 1


def test_defaults(tmp_path):
    assert fastsr.upscale_file(save(tmp_path / "a.png")) == tmp_path / "a_x4.png"
    np.testing.assert_array_equal(load(tmp_path / "a_x4.png"), fastsr.Upscaler("real-x4")(scene()))


def test_replaces_only_when_asked_and_never_the_source(tmp_path):
    source, target = save(tmp_path / "a.png"), save(tmp_path / "b.png")
    with pytest.raises(FileExistsError, match="already exists"):
        fastsr.upscale_file(source, target, sharpener())
    with pytest.raises(FileExistsError, match="is an input"):
        fastsr.upscale_file(source, source, sharpener(), overwrite=True)
    fastsr.upscale_file(source, target, sharpener(), overwrite=True)
    np.testing.assert_array_equal(load(target), enlarged(scene()))


def test_warns_of_what_the_format_loses(tmp_path):
    source = save(tmp_path / "a.png", scene(channels=4))
    with pytest.warns(UserWarning, match="flattened on white"):
        fastsr.upscale_file(source, tmp_path / "b.jpg", sharpener())


def test_errors_name_file_and_cause(tmp_path):
    (tmp_path / "a.png").touch()
    with pytest.raises(ValueError, match=r"a\.png: the file is empty"):
        fastsr.upscale_file(tmp_path / "a.png", model=sharpener())
    with pytest.raises(FileNotFoundError, match=r"b\.png"):
        fastsr.upscale_file(tmp_path / "b.png", model=sharpener())
    with pytest.raises(ValueError, match=r"b\.bmp: its extension"):
        fastsr.upscale_file(tmp_path / "a.png", tmp_path / "b.bmp", sharpener())
    assert names_in(tmp_path) == ["a.png"]


def test_one_small_picture_loads_nothing_that_it_does_not_need(tmp_path):
    program = (
        "import sys; from fastsr.cli import main; main(standalone_mode=False)\n"
        "assert not {'torch', 'av', 'tqdm', 'psutil'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", program, "upscale", save(tmp_path / "a.png")]
    assert b"1 written" in subprocess.check_output(command, stderr=subprocess.STDOUT)
