from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

_View = tuple[int, str, Sequence[int], Sequence[int]]
_Arithmetic = Literal["float16", "bfloat16", "tf32", "float32"]

class Error(OSError):
    """The card, or the CUDA runtime, failed."""

class StreamNetwork:
    """A fused graph whose weights, input and result are in the caller's device memory.

    `weights` gives each one's dtype, shape and strides. Safe across threads.
    """

    def __init__(
        self,
        channels: int,
        nodes: list[dict[str, Any]],
        weights: Mapping[str, tuple[str, Sequence[int], Sequence[int]]],
        arithmetic: _Arithmetic,
        device: int,
    ) -> None: ...
    def output_shape(self, height: int, width: int) -> Sequence[int]: ...
    def run(
        self,
        source: _View,
        target: _View,
        weights: Sequence[int],
        stream: int,
        allocate: Callable[[int], Any],
    ) -> None:
        """Queue kernels on `stream`, and nothing else: no copy, allocation or wait.

        `weights` are addresses. `allocate(bytes)` returns the workspace, an object with a
        `data_ptr()` that is aligned to 256 bytes. It is dropped on return, so its allocator must
        reuse it only in the stream's order, as torch's does.
        """

class HostNetwork:
    """A fused graph with its own copy of the weights on the device. Safe across threads."""

    def __init__(
        self,
        channels: int,
        nodes: list[dict[str, Any]],
        weights: dict[str, np.ndarray],
        arithmetic: _Arithmetic,
        device: int,
    ) -> None: ...
    def run(
        self, source: _View, target: _View, threads: int, progress: Callable[[float], object] | None
    ) -> None:
        """As `_fastsr.Network.run`, on host memory. Float16 saturates instead of overflowing."""

def require_usable(device: int) -> None:
    """Raise a ValueError, saying why, unless the kernels can run on that card."""

def multiprocessors(device: int) -> int: ...
