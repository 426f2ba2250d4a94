import json
import re
import shlex

import pytest

from fastsr.runtime.catalogue import CATALOGUE, bundled_path
from fastsr.runtime.sources import open_model
from python_tests.command import run

BUNDLED = [name for name, entry in CATALOGUE.items() if entry.download is None]


def card(name):
    return bundled_path(name).with_suffix(".md").read_text(encoding="utf-8")


def test_the_weights_are_under_15_mb_together():
    assert sum(bundled_path(name).stat().st_size for name in BUNDLED) < 15e6


@pytest.mark.parametrize("name", BUNDLED)
def test_file_card_and_catalogue_agree(name):
    model, entry = open_model(name), CATALOGUE[name]
    assert (model.scale, model.licence) == (entry.scale, entry.licence)
    assert f"Licence: {entry.licence}" in card(name)


@pytest.mark.parametrize("name", BUNDLED)
def test_a_cards_first_score_is_that_of_its_weights(name, data, monkeypatch):
    score, options = re.search(r"\| (\d+\.\d+) \|.*`(--hr .*)` \|", card(name)).groups()
    monkeypatch.chdir(data)
    result = run("eval", "-m", name, *shlex.split(options), "--json")
    assert json.loads(result.stdout)["psnr"] == pytest.approx(float(score), abs=0.006)
