"""The gradient of any graph: run it again with torch's layers, and differentiate those."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastsr.ops.interpreter import with_torch
from fastsr.runtime.graph import Graph


class Recomputed(torch.autograd.Function):
    """Saves only the inputs, so a call that nobody differentiates costs no memory."""

    @staticmethod
    def forward(ctx: Any, run: Callable[[], Tensor], graph: Graph, *inputs: Tensor) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(*inputs)
        return run()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        second_order = torch.is_grad_enabled()
        with torch.enable_grad():
            # Aliases keep the inputs' hooks out of it, and tell apart a tensor passed twice.
            inputs = [t.view_as(t) for t in ctx.saved_tensors]
            y = with_torch(ctx.graph, inputs[0], inputs[1:], grad.dtype, False)
        wanted = [t for t in inputs if t.requires_grad]
        found = iter(torch.autograd.grad(y, wanted, grad, create_graph=second_order))
        return None, None, *[next(found) if t.requires_grad else None for t in inputs]
