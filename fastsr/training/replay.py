"""A small network's step is hundreds of short kernels. A CUDA graph launches them all at once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_PLAIN_CALLS = 2  # these make the state and let cuDNN choose, which a capture cannot


class Replay:
    """Calls one function, from a graph while its arguments are on a GPU and keep their shapes.

    It must do the same at every call, on tensors that stay where they are, and never wait for the
    GPU. Each call overwrites the result of the last.
    """

    def __init__(self) -> None:
        self._shapes: list[torch.Size] = []
        self._calls = 0

    def __call__(self, function: Callable[..., Any], *arguments: Tensor) -> Any:
        shapes = [argument.shape for argument in arguments]
        self._calls = self._calls + 1 if shapes == self._shapes else 1
        self._shapes = shapes
        if self._calls <= _PLAIN_CALLS or not arguments[0].is_cuda:
            return function(*arguments)
        if self._calls == _PLAIN_CALLS + 1:
            self._arguments = [argument.clone() for argument in arguments]
            self._graph = torch.cuda.CUDAGraph()
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._result = function(*self._arguments)
        torch._foreach_copy_(self._arguments, arguments)
        self._graph.replay()
        return self._result
