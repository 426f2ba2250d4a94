import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from fastsr.ops.interpreter import bicubic
from fastsr.runtime.resampling import enlarge


@given(height=st.integers(1, 7), width=st.integers(1, 7), scale=st.integers(1, 4))
def test_bicubic_is_matlabs(height, width, scale):
    x = torch.rand(1, 2, height, width, generator=torch.Generator().manual_seed(0))
    expected = enlarge(x[0].permute(1, 2, 0).numpy(), scale)
    np.testing.assert_allclose(bicubic(x, scale)[0].permute(1, 2, 0), expected, atol=1e-6)


def test_bicubic_keeps_float32_under_autocast():
    x = torch.rand(1, 1, 4, 4)
    with torch.autocast("cpu"):
        y = bicubic(x, 2)
    assert torch.equal(y, bicubic(x, 2))
