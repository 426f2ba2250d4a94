from subprocess import CalledProcessError

import pytest

from python_tests.command import run_without_torch


def test_a_board_without_torch_is_told_of_the_extra(tmp_path, capfd):
    with pytest.raises(CalledProcessError):
        run_without_torch("train", "--recipe", "tiny-x2", "--data", tmp_path, "--out", tmp_path)
    assert "fastsr[torch]" in capfd.readouterr().err
