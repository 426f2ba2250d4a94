"""Every build of the kernels that this CPU runs, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import _fastsr

HERE = Path(__file__).parent


def python_capped_at(isa, *arguments):
    environment = {**os.environ, "FASTSR_ISA": isa}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def choice_under(isa):
    return python_capped_at(isa, "-c", "import _fastsr; print(_fastsr.isa())")


@pytest.mark.parametrize("isa", _fastsr.supported_isas()[:-1])
def test_the_kernel_tests_pass_with(isa):
    assert choice_under(isa).stdout.strip() == isa
    done = python_capped_at(isa, "-m", "pytest", "-qx", HERE / "test_kernels.py")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_best_build_is_the_default():
    assert choice_under("").stdout.strip() == _fastsr.supported_isas()[-1]


def test_an_unknown_name_is_refused():
    assert "FASTSR_ISA is 'mmx', but this build has only: portable" in choice_under("mmx").stderr
