import pytest

from fastsr.ops import convolution, shuffle


@pytest.fixture
def always_the_engine(monkeypatch):
    """The tests' inputs are small enough for the ops to leave them to torch."""
    for module in convolution, shuffle:
        monkeypatch.setattr(module, "is_eager_on_cpu", lambda x: False)
