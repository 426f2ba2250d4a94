from click.testing import CliRunner

from fastsr.cli import main
from fastsr.runtime.catalogue import CATALOGUE


def test_models_lists_the_catalogue_with_its_terms():
    _, *lines = CliRunner().invoke(main, ["models"]).output.splitlines()
    rows = {line.split()[0]: line for line in lines}
    assert list(rows) == list(CATALOGUE)
    assert "non-commercial" in rows["prcn-x4"]
    assert "download" in rows["reprfn-ntire-x4"] and "bundled" in rows["reprfn-x3"]
