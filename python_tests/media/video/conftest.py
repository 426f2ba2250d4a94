from functools import cache

import pytest

from fastsr.runtime.graph import Graph, Resize
from fastsr.runtime.model_file import SavedModel
from python_tests.command import run


@pytest.fixture(scope="session")
def repeater(tmp_path_factory):
    """Saves a model that repeats each pixel, so that any other change is the video code's."""

    @cache
    def save(scale):
        path = tmp_path_factory.mktemp("model") / "repeater.safetensors"
        graph = Graph(3, (Resize((0,), "nearest", scale),))
        SavedModel(graph, {}, "repeater", {}, scale).save(path)
        return path

    return save


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def video(repeater):
    """Run the command; return what it said."""

    def video(source, target, *arguments, status=0):
        result = run("video", source, "-o", target, "-m", repeater(2), "--threads", 1, *arguments)
        assert result.exit_code == status, result.stderr
        assert not result.stdout
        return result.stderr

    return video
