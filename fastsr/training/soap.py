"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

General libraries precondition each of a kernel's four axes on its own and visit layers one by one.
Here a kernel is one ``out × (in·height·width)`` matrix and equal shapes are stacked, so a step is
a few batched products: with the small batches of a CPU run, that overhead decides the speed.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from fastsr.training.replay import Replay

_STATISTICS_EVERY = 4
_BASIS_EVERY = 64
_EPSILON = 1e-12


class Soap(torch.optim.Optimizer):
    """Kernels get SOAP and decoupled weight decay; biases and slopes get plain Adam."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        betas: tuple[float, float],
        weight_decay: float = 0.0,
    ) -> None:
        by_shape = defaultdict(list)
        for parameter in parameters:
            by_shape[parameter.shape].append(parameter)
        defaults = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "step": 0}
        super().__init__([{"params": stack} for stack in by_shape.values()], defaults)
        self._replay = Replay()

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        gradients, factors = [], []
        for group in self.param_groups:
            group["step"] += 1
            (beta1, beta2), step, rate = group["betas"], group["step"], group["lr"]
            bias_correction = (1 - beta2**step) ** 0.5 / (1 - beta1**step)
            factors.append([rate * bias_correction, 1 - rate * group["weight_decay"]])
            gradients.append(torch.stack([parameter.grad for parameter in group["params"]]))
        on_device = torch.tensor(factors).to(gradients[0].device, non_blocking=True)
        self._replay(self._update, on_device, *gradients)
        for group, gradient in zip(self.param_groups, gradients, strict=True):
            if gradient.ndim > 2:
                _follow(gradient.flatten(2), self.state[group["params"][0]], group)

    def _update(self, factors: Tensor, *gradients: Tensor) -> None:
        """The part of a step that is the same every time."""
        for group, (rate, decay), gradient in zip(
            self.param_groups, factors, gradients, strict=True
        ):
            parameters = group["params"]
            state = self.state[parameters[0]]
            if gradient.ndim > 2:
                update = _rotated_adam(gradient.flatten(2), state, group).reshape(gradient.shape)
                torch._foreach_mul_(parameters, decay)
            else:
                update = _adam(gradient, state, group)
            torch._foreach_sub_(parameters, update.mul_(rate).unbind())


def _adam(gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor:
    if "mean" not in state:
        state["mean"], state["power"] = torch.zeros_like(gradient), torch.zeros_like(gradient)
    beta1, beta2 = group["betas"]
    mean = state["mean"].lerp_(gradient, 1 - beta1)
    power = state["power"].lerp_(gradient.square(), 1 - beta2)
    return power.add(_EPSILON**2).rsqrt_().mul_(mean)


def _rotated_adam(gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor:
    if not state:
        for side, size in zip(("left", "right"), gradient.shape[1:], strict=True):
            state[side] = torch.eye(size, device=gradient.device).repeat(len(gradient), 1, 1)
            state[f"{side}_gram"] = torch.zeros_like(state[side])
    left, right = state["left"], state["right"]
    return left @ _adam(left.mT @ gradient @ right, state, group) @ right.mT


def _follow(gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> None:
    """Keep the bases in step with the gradient's statistics."""
    step, beta = group["step"], group["betas"][1]
    starting = step < _BASIS_EVERY
    if starting or step % _STATISTICS_EVERY == 0:
        state["left_gram"].lerp_(gradient @ gradient.mT, 1 - beta)
        state["right_gram"].lerp_(gradient.mT @ gradient, 1 - beta)
    if step % _BASIS_EVERY == 0 or (starting and step.bit_count() == 1):
        _refresh_bases(state)


def _refresh_bases(state: dict[str, Tensor]) -> None:
    """One round of orthogonal iteration on each side; Adam's moments follow their basis."""
    for side, axis in (("left", 1), ("right", 2)):
        old, gram = state[side], state[f"{side}_gram"]
        product = gram @ old
        strengths = (old * product).sum(1, keepdim=True)
        # The shift leaves directions that no gradient has reached where they are.
        product += old * (1e-6 * strengths.amax(2, keepdim=True) + _EPSILON)
        order = strengths.argsort(dim=2, descending=True, stable=True)
        new = torch.linalg.qr(product.take_along_dim(order, 2)).Q
        turn = old.mT @ new
        old.copy_(new)  # in place, for the replayed update
        for moment, weights in ((state["mean"], turn), (state["power"], turn.square())):
            moment.copy_(weights.mT @ moment if axis == 1 else moment @ weights)
