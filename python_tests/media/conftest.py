import pytest

from python_tests.command import run
from python_tests.media.pictures import sharpener


@pytest.fixture(scope="session")
def sharpener_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "sharpener.safetensors"
    sharpener().save(path)
    return path


@pytest.fixture
def upscale(sharpener_file):
    """`fastsr upscale` with the x2 sharpener, which must end with `status`."""

    def upscale(*arguments, status=0):
        result = run("upscale", "-m", sharpener_file, *arguments)
        assert result.exit_code == status, result.output
        return result

    return upscale
