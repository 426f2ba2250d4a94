"""The gradient of any graph: run it again with torch's layers, and differentiate those."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def recomputed(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor
) -> list[Tensor | None]:
    """The gradient of ``function(*inputs)`` for each input that requires one."""
    second_order = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the inputs' hooks out of it, and tell apart a tensor that is passed twice.
        aliases = [t.view_as(t) for t in inputs]
        y = function(*aliases)
    wanted = [t for t in aliases if t.requires_grad]
    found = iter(torch.autograd.grad(y, wanted, grad, create_graph=second_order))
    return [next(found) if t.requires_grad else None for t in aliases]


def tensor_slots(arguments: Sequence[Any]) -> list[Any]:
    """Where the tensors are among an op's arguments, without holding on to them."""
    return [tensor_slots(a) if isinstance(a, list) else isinstance(a, Tensor) for a in arguments]


def fill_slots(slots: list[Any], gradients: Sequence[Tensor | None]) -> tuple[Any, ...]:
    """Arrange one gradient for each tensor as the op's arguments are arranged."""
    pending = iter(gradients)

    def fill(slot: Any) -> Any:
        if isinstance(slot, list):
            return [fill(inner) for inner in slot]
        return next(pending) if slot else None

    return tuple(fill(slot) for slot in slots)
