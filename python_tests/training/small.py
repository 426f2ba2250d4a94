"""Recipes shrunk to a few milliseconds a step."""

from dataclasses import replace

import torch

from fastsr.training.recipes import RECIPES

NETWORKS = {
    "RepRFN": {"channels": 8, "blocks": 1},
    "RFN": {"channels": 8, "blocks": 1},
    "PRCN": {"widths": [6, 4], "depth": 2},
    "Compact": {"channels": 8, "depth": 1},
}


def small(name, **changes):
    recipe = RECIPES[name]
    shrunk = {
        "arguments": recipe.arguments | NETWORKS[recipe.architecture],
        "batch": 2,
        "patch": 16 * recipe.scale,
        "final_patch": recipe.final_patch and 20 * recipe.scale,
        "steps": 8,
    }
    return replace(recipe, **shrunk | changes)


def weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])
