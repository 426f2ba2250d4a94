from dataclasses import asdict
from functools import cache
from importlib.metadata import distributions

import pytest

import _fastsr
import fastsr
from fastsr.runtime.catalogue import bundled_models
from fastsr.runtime.sources import open_model
from python_tests.benchmarks.race import Track
from python_tests.benchmarks.table import Table, markdown

LIBRARIES = "openvino", "onnxruntime", "torch", "ncnn", "mnn"
ARCHITECTURES = {
    "rfn": lambda scale: fastsr.RFN(scale),
    "compact": lambda scale: fastsr.Compact(scale),
    "span": lambda scale: fastsr.SPAN(scale, plain=True),
}

_table = Table()


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "table" not in item.fixturenames:
            continue
        if not config.getoption("benchmark_only"):
            item.add_marker(pytest.mark.skip(reason="needs --benchmark-only"))
        elif item.get_closest_marker("sweep") and not config.getoption("sweep"):
            item.add_marker(pytest.mark.skip(reason="needs --sweep"))


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter):
    yield
    if _table.rows:
        terminalreporter.section(f"fastsr on its {_fastsr.isa()} kernels")
        terminalreporter.write_line(markdown(_table.rows))


def pytest_benchmark_update_json(output_json):
    installed = {package.name.lower(): package.version for package in distributions()}
    output_json["fastsr"] = {
        "isa": _fastsr.isa(),
        "versions": {name: installed[name] for name in LIBRARIES if name in installed},
        "rows": [asdict(row) for row in _table.rows],
    }


@pytest.fixture
def table(benchmark):
    """Takes a test's rows. pytest-benchmark gets the first time, to save and compare runs by."""
    first = len(_table.rows)
    yield _table
    if times := [row.seconds for row in _table.rows[first:] if row.seconds is not None]:
        benchmark._make_stats(1).update(times[0])  # no public call takes a time measured elsewhere
    benchmark.skipped = True  # or it warns that it was not used


@pytest.fixture(scope="session")
def track():
    track = Track()
    yield track
    track.close()


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    """From a name such as "span-x4" to a file of the bundled weights, or else of seeded ones."""
    folder = tmp_path_factory.mktemp("models")

    @cache
    def model_file(name):
        import torch

        if name in bundled_models():
            saved = open_model(name)
        else:
            torch.manual_seed(0)
            architecture, scale = name.split("-x")
            saved = ARCHITECTURES[architecture](int(scale)).to_saved()
        saved.save(path := folder / f"{name}.safetensors")
        return path

    return model_file
