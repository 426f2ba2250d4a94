from fastsr.runtime.catalogue import CATALOGUE
from python_tests.command import run


def test_models_lists_the_catalogue_with_its_terms():
    _, *lines = run("models").output.splitlines()
    rows = {line.split()[0]: line for line in lines}
    assert list(rows) == list(CATALOGUE)
    assert "non-commercial" in rows["prcn-x4"]
    assert "download" in rows["reprfn-ntire-x4"] and "bundled" in rows["reprfn-x3"]
