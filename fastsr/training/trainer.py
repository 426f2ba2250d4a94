"""One optimiser step at a time, and the state that a resumed run needs."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fastsr.models.base import Model
from fastsr.training.batches import Batches, Pair, as_batch
from fastsr.training.losses import LOSSES
from fastsr.training.processes import Processes
from fastsr.training.recipes import Recipe
from fastsr.training.replay import Replay
from fastsr.training.schedule import Plateau, learning_rate
from fastsr.training.soap import Soap
from fastsr.training.start import convolutions


class Trainer:
    def __init__(self, model: Model, batches: Batches, processes: Processes) -> None:
        self.recipe = recipe = batches.recipe
        self.batches, self.processes = batches, processes
        self.model = model.to(processes.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(model).requires_grad_(False)
        if recipe.precision == "bfloat16":
            first, *_, last = convolutions(model)
            first.forward, last.forward = _in_float32(first), _in_float32(last)  # type: ignore[method-assign]
        self.parameters: list[Tensor] = [*model.parameters()]
        self.averages: list[Tensor] = [*self.average.parameters()]
        self.network: nn.Module = DistributedDataParallel(model) if processes.count > 1 else model
        optimiser: Any = {"adam": torch.optim.Adam, "soap": Soap}[recipe.optimiser]
        self.optimiser = optimiser(
            self.parameters, recipe.learning_rate, recipe.betas, weight_decay=recipe.weight_decay
        )
        self.step, self.plateau = 0, Plateau()
        self._replay = Replay()
        compiled = recipe.compiled and processes.device.type == "cuda"
        self._loss = torch.compile(_loss, dynamic=False) if compiled else _loss

    @property
    def learning_rate(self) -> float:
        epoch = self.step // self.batches.steps_per_epoch
        return learning_rate(self.recipe, self.step, self.batches.steps, epoch, self.plateau)

    @property
    def finished(self) -> bool:
        return self.step >= self.batches.steps or self.learning_rate < self.recipe.min_learning_rate

    def advance(self, inputs: Tensor, targets: Tensor) -> float:
        """Take a step and return its loss. After one that is not finite, the state is useless."""
        seed = np.random.SeedSequence([self.recipe.seed, 2, self.step, self.processes.rank])
        torch.manual_seed(seed.generate_state(1)[0])  # for dropout
        if self.processes.count == 1:
            loss, norm = self._replay(self._gradients, inputs, targets)
        else:
            loss, norm = self._gradients(inputs, targets)
        for group in self.optimiser.param_groups:
            group["lr"] = self.learning_rate
        self.optimiser.step()
        self.step += 1
        self._update_average()
        mean_loss = self.processes.mean(loss)  # last, since it waits for a GPU
        if not math.isfinite(mean_loss + norm.item()):
            raise ValueError(
                f"the loss became {mean_loss:.3g} and its gradient {norm:.3g} at step "
                f"{self.step}; start again with a lower learning rate"
            )
        return mean_loss

    def _gradients(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Leaves them, clipped, in the parameters. Returns the loss and their norm before that."""
        self.optimiser.zero_grad()
        loss = self._loss(self.network, self.recipe, inputs, targets)
        loss.backward()
        largest = self.recipe.clip or math.inf
        return loss.detach(), nn.utils.clip_grad_norm_(self.parameters, largest, foreach=True)

    @torch.no_grad()
    def _update_average(self) -> None:
        decay = min(self.recipe.ema, self.step / (self.step + 10))  # forget the start quickly
        torch._foreach_lerp_(self.averages, self.parameters, 1 - decay)

    @torch.no_grad()
    def enlarge(self, pairs: Sequence[Pair]) -> list[tuple[Tensor, Tensor]]:
        """The average's result and the target for each pair, as CHW in [0, 1]."""
        colour, device = self.model.colour, self.processes.device
        return [
            (
                self.average.eval()(as_batch([small], colour).to(device))[0].clamp(0, 1).cpu(),
                as_batch([large], colour)[0],
            )
            for small, large in pairs
        ]

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "plateau": asdict(self.plateau),
            "model": self.model.state_dict(),
            "params_ema": self.average.state_dict(),
            "optimiser": self.optimiser.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.plateau = state["step"], Plateau(**state["plateau"])
        self.model.load_state_dict(state["model"])
        self.average.load_state_dict(state["params_ema"])
        self.optimiser.load_state_dict(state["optimiser"])


def _loss(network: nn.Module, recipe: Recipe, inputs: Tensor, targets: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=recipe.precision == "bfloat16"):
        results = network(inputs)
    return LOSSES[recipe.loss](results.float(), targets)


def _in_float32(conv: nn.Conv2d) -> Callable[..., Tensor]:
    """The layers that carry the picture itself need more than bfloat16's eight bits."""

    def forward(x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return nn.Conv2d.forward(conv, x.float())

    return forward
