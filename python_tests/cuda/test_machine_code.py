"""What nvcc made of the kernels. Needs cuobjdump and nvdisasm, but no card."""

import re
import shutil
import subprocess

import pytest

TARGETS = ["sm_80", "sm_86", "sm_87", "sm_89", "sm_90"]


@pytest.fixture(scope="module")
def dump():
    module = pytest.importorskip("_fastsr_cuda")
    if not shutil.which("cuobjdump"):
        pytest.skip("needs cuobjdump")
    return lambda *options: subprocess.check_output(
        ["cuobjdump", *options, module.__file__], text=True
    )


@pytest.mark.parametrize("target", TARGETS)
def test_convolutions_use_tensor_cores_and_nothing_spills(dump, target):
    kernels = dict(
        listing.split("\n", 1)
        for listing in dump("--dump-sass", "-arch", target).split("Function : ")[1:]
    )
    assert not [name for name, code in kernels.items() if re.search(r"\b(LDL|STL)\b", code)]
    convolutions = [code for name, code in kernels.items() if "convolve" in name]
    assert all("LDSM" in code and "LDGSTS" in code for code in convolutions)
    products = sorted(re.search(r"HMMA\S*", code)[0] for code in convolutions)
    half, tf32 = "HMMA.16816.F32", "HMMA.1688.F32.TF32"
    assert products == [half] * 2 + [f"{half}.BF16"] * 2 + [tf32] * 4


def test_later_cards_get_ptx(dump):
    assert "sm_80.ptx" in dump("--list-ptx")
