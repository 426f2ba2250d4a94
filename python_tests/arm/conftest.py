"""The aarch64 wheel under QEMU, which .ci/arm sets up. References come from torch on this side."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def tools():
    if "FASTSR_ARM_TOOLS" not in os.environ:
        pytest.skip("run .ci/arm")
    return Path(os.environ["FASTSR_ARM_TOOLS"])


@pytest.fixture(scope="session", params=["cortex-a76", "cortex-a53"])
def cpu(request, tools):
    return request.param


@pytest.fixture(scope="session")
def python(cpu):
    """The command that starts the emulated Python."""
    return ["env", "-u", "FASTSR_ISA", f"QEMU_CPU={cpu}", HERE.parents[1] / "tools/arm/python"]


@pytest.fixture(scope="session")
def guest(python):
    """Calls a function of guest.py, by name, in one emulated process."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*python, HERE / "guest.py"], **pipes) as process:

        def call(name, *arguments, **options):
            pickle.dump((name, arguments, options), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield call
