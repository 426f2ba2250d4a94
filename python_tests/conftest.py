import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--sweep", action="store_true", help="add the long rows to --benchmark-only")


def pytest_configure(config):
    config.addinivalue_line("markers", "sweep: a benchmark that runs only with --sweep")


@pytest.fixture(scope="session")
def data():
    """Third-party weights, benchmarks and sample inputs, which the repository does not hold."""
    if "FASTSR_DATA" not in os.environ:
        pytest.skip("FASTSR_DATA is not set")
    return Path(os.environ["FASTSR_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTSR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
