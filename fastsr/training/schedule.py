"""The learning rate over a run."""

import math
from dataclasses import dataclass

from fastsr.training.recipes import Recipe

_WARM_UP_STEPS = 100
_FALLING_SHARE = 0.8


@dataclass
class Plateau:
    """How validation has gone, epoch by epoch."""

    best: float = -math.inf
    stalled: int = 0
    halvings: int = 0

    def record(self, score: float, patience: int) -> None:
        self.stalled = 0 if score > self.best else self.stalled + 1
        self.best = max(self.best, score)
        if self.stalled == patience:
            self.stalled, self.halvings = 0, self.halvings + 1


def learning_rate(recipe: Recipe, step: int, steps: int, epoch: int, plateau: Plateau) -> float:
    if recipe.schedule == "linear":
        factor = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _FALLING_SHARE)
    elif recipe.schedule == "halving":
        factor = 0.5 ** (epoch // recipe.halve_after)
    else:
        factor = 0.5**plateau.halvings
    return recipe.learning_rate * factor
