import numpy as np
from click.testing import CliRunner

from fastsr.runtime.sources import open_model
from tools.average_models import main


def average(output, first, second):
    return CliRunner().invoke(main, ["-m", first, "3", "-m", second, "1", "-o", str(output)])


def test_weights_are_mixed_by_their_shares_and_no_file_is_replaced(tmp_path):
    output = tmp_path / "mean.safetensors"
    assert average(output, "reprfn-x4", "real-x4").exit_code == 0
    assert "exists" in average(output, "real-x4", "real-x4").output
    clean, real = open_model("reprfn-x4").weights, open_model("real-x4").weights
    for name, mean in open_model(output).weights.items():
        np.testing.assert_allclose(mean, (3 * clean[name] + real[name]) / 4, atol=1e-6)


def test_different_networks_are_refused(tmp_path):
    result = average(tmp_path / "mean.safetensors", "reprfn-x4", "reprfn-x2")
    assert "not all the same network" in result.output
    assert not list(tmp_path.iterdir())
