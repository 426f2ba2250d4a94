from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from fastsr.training.losses import LOSSES
from fastsr.training.recipes import RECIPES
from fastsr.training.schedule import Plateau, learning_rate
from fastsr.training.soap import Soap
from fastsr.training.start import at_scale, new_model
from python_tests.training.small import small


def test_the_losses_follow_their_formulas():
    result, target = np.random.default_rng(0).random((2, 2, 3, 6, 5))
    error = result - target
    charbonnier = np.sqrt(error**2 + 1e-6).mean()
    spectra = np.abs(np.fft.fft2(result) - np.fft.fft2(target)).mean()
    expected = {
        "l1": np.abs(error).mean(),
        "mse": ((255 * error) ** 2).mean(),
        "charbonnier": charbonnier,
        "charbonnier+fft": 0.9 * charbonnier + 0.1 * spectra,
    }
    for name, value in expected.items():
        assert LOSSES[name](torch.tensor(result), torch.tensor(target)) == pytest.approx(value)
    grey_errors = torch.tensor([0.1, 0.3]).view(2, 1, 1, 1).expand(2, 3, 4, 4)
    photo = torch.rand(2, 3, 4, 4)
    assert LOSSES["patch-rmse"](photo + grey_errors, photo) == pytest.approx(0.2, abs=1e-4)


def test_a_tinted_corner_costs_more_on_a_flat_colour():
    tint, loss = F.pad(torch.full((1, 3, 1, 1), 0.1), (0, 127, 0, 127)), LOSSES["patch-rmse"]
    flat, photo = torch.full_like(tint, 0.5), torch.rand_like(tint)
    assert loss(flat + tint, flat) > 2 * loss(photo + tint, photo)


def test_reprfns_rate_halves_every_100_epochs():
    recipe = RECIPES["paper-reprfn-x4"]
    rates = [learning_rate(recipe, 0, 1, epoch, Plateau()) for epoch in (0, 99, 100, 1000)]
    assert rates == [5e-4, 5e-4, 2.5e-4, 5e-4 / 1024]


def test_soap_beats_adam_where_inputs_are_correlated():
    def final_loss(optimiser_class):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(18, 18)).Q * torch.logspace(0, -2, 18)
        truth, kernel = torch.randn(4, 18), torch.zeros(4, 2, 3, 3, requires_grad=True)
        optimiser = optimiser_class([kernel], 0.05, (0.9, 0.9))
        for _ in range(300):
            optimiser.zero_grad()
            ((kernel.flatten(1) - truth) @ mixing @ torch.randn(18, 32)).square().mean().backward()
            optimiser.step()
        return (kernel.flatten(1) - truth).norm()

    assert final_loss(Soap) < 0.3 * final_loss(torch.optim.Adam)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_interpolating_start_is_bilinear_at_any_scale(scale):
    x = torch.rand(1, 3, 16, 16)
    expected = F.interpolate(x, scale_factor=scale, mode="bilinear")[..., 4:-4, 4:-4]
    direct = new_model(small("reprfn-x4").at_scale(scale))
    torch.testing.assert_close(direct(x)[..., 4:-4, 4:-4], expected)
    moved = at_scale(new_model(small("reprfn-x4")), scale)
    assert (moved(x)[..., 4:-4, 4:-4] - expected).abs().mean() < 0.03


@pytest.mark.parametrize(
    "change",
    [
        {"loss": "l3"},
        {"batch": 0},
        {"patch": 65},
        {"ema": 2},
        {"learning_rate": 0},
        {"learning_rate": 1e-5, "min_learning_rate": 2e-5},
        {"jitter": -1},
        {"largest_zoom": 0.5},
        {"views": 9},
        {"views": 3, "flips": "mirror"},
    ],
)
def test_a_recipe_names_its_wrong_field(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(RECIPES["tiny-x2"], **change)
