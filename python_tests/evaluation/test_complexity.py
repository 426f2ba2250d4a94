"""The counts that the two papers publish."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import fastsr
from fastsr.evaluation.complexity import complexity
from python_tests.models.samples import TINY, batch_for, tiny


@pytest.mark.parametrize(
    ("scale", "parameters", "giga"), [(2, 385_916, 85.12), (3, 392_411, 38.4), (4, 401_504, 22.1)]
)
def test_reprfn_for_720p(scale, parameters, giga):
    counts = complexity(fastsr.RepRFN(scale).to_saved(), 720 // scale, 1280 // scale)
    assert (counts.parameters, counts.convolutions) == (parameters, 39)
    assert counts.multiply_adds == pytest.approx(giga * 1e9, rel=0.01)


def test_reprfn_at_256():
    counts = complexity(fastsr.RepRFN(plain=True).to_saved())
    assert counts.multiply_adds == pytest.approx(25.23e9, rel=0.01)
    assert round(counts.activations / 1e6, 2) == 81.88


@pytest.mark.parametrize(
    ("options", "parameters", "convolutions"),
    [
        ({}, 429_472, 51),
        ({"esa": "trimmed"}, 410_912, 43),
        ({"esa": "trimmed", "channels": 50}, 442_910, 43),
        ({"esa": "trimmed", "channels": 52}, 476_164, 43),
        ({"esa": "trimmed", "channels": 50, "pointwise": False}, 432_710, 39),
    ],
)
def test_rfn_and_its_ablations(options, parameters, convolutions):
    counts = complexity(fastsr.RFN(**options).to_saved())
    assert (counts.parameters, counts.convolutions) == (parameters, convolutions)


@pytest.mark.parametrize(("depth", "kilo"), list(enumerate([318.2, 474.1, 629.9, 785.7, 941.6], 1)))
def test_prcn_complexity(depth, kilo):
    """The paper adds weights, biases and activations for one pixel; each output has one bias."""
    counts = complexity(fastsr.PRCN(depth=depth).to_saved(), 1, 1)
    assert counts.multiply_adds + 2 * counts.activations == pytest.approx(kilo * 1e3, abs=150)


@pytest.mark.parametrize("name", TINY)
def test_multiply_adds_agree_with_torch(name):
    model = tiny(name).fuse().train()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model(batch_for(model, 9, 37)[:1])
    assert 2 * complexity(model.to_saved(), 9, 37).multiply_adds == counter.get_total_flops()
