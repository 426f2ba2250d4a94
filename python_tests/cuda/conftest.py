"""The same tests run on a card, or on the emulation when that is the _fastsr_cuda in reach."""

import contextlib
import ctypes
import warnings
from types import SimpleNamespace

import pytest
import torch

from fastsr.ops import cuda as backend
from fastsr.ops import registration
from fastsr.runtime import cuda
from python_tests.cuda.checks import fp32_precision


class Card(ctypes.Structure):
    """Mirrors the one in emulation/runtime.cpp."""

    settings = "major", "multiprocessors", "shared_bytes", "free_bytes", "lost_launch", "taken"
    _fields_ = tuple((name, ctypes.c_int64) for name in (*settings, "launches", "contexts"))


@pytest.fixture(scope="session")
def emulated():
    """The emulated card, or None on a real one."""
    if not cuda.available():
        pytest.skip("needs a GPU, or the emulation that .ci/cuda builds")
    import _fastsr_cuda

    with contextlib.suppress(ValueError):
        return Card.in_dll(ctypes.CDLL(_fastsr_cuda.__file__), "emulated_card")


@pytest.fixture
def card(emulated):
    """The emulated card, to change for one test. Its sizes count when an index is first used."""
    if emulated is None:
        pytest.skip("needs the emulation")
    before = {name: getattr(emulated, name) for name in Card.settings}
    yield emulated
    for name, value in before.items():
        setattr(emulated, name, value)


@pytest.fixture
def reaches_the_kernels(emulated):
    """Fails a test that passed only because torch or the CPU engine did the work."""
    before = emulated and emulated.launches
    yield
    assert emulated is None or emulated.launches > before


@pytest.fixture
def gpu(emulated):
    if emulated is not None:
        pytest.skip("needs a real GPU")


@pytest.fixture(scope="module")
def device(emulated):
    """The torch device whose tensors reach the CUDA kernels, with TF32 off."""
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        stack.enter_context(fp32_precision("ieee"))
        if emulated is not None:
            stack.enter_context(_cpu_tensors_on_the_emulation(patch))
        else:  # It has a test of its own. Failing here, it would hide which kernel is at fault.
            patch.setattr(backend, "self_check", lambda *_: None)
        yield "cuda" if emulated is None else "cpu"


@contextlib.contextmanager
def _cpu_tensors_on_the_emulation(patch):
    patch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    patch.setattr(torch.Tensor, "get_device", lambda _: 0)
    patch.setattr(torch.cuda, "device", contextlib.nullcontext)
    patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    patch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=0))
    # Results and workspace start as NaN, so whatever is read before it is written shows.
    patch.setattr(torch.Tensor, "new_empty", lambda _, n, dtype: torch.full([n], 255, dtype=dtype))
    empty_result = backend.empty_result
    patch.setattr(backend, "empty_result", lambda *what: empty_result(*what).fill_(torch.nan))
    with torch.library._scoped_library("fastsr", "IMPL") as library, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for op, describe in registration.DESCRIPTIONS.items():
            library.impl(
                op, registration._kernel(describe, backend.run), "CPU", allow_override=True
            )
        yield
