from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_View = tuple[int, str, Sequence[int], Sequence[int]]

MAX_THREADS: int

class Network:
    """A validated, fused graph with its own float32 copy of the weights. Safe across threads.

    Every refusal is a ValueError that names the cause.
    """

    def __init__(
        self, channels: int, nodes: list[dict[str, Any]], weights: dict[str, np.ndarray]
    ) -> None: ...
    def output_shape(self, height: int, width: int) -> tuple[int, int, int]:
        """Channels, height and width of the result. Refuses an input too small for some layer."""

    def holds(self, addresses: Sequence[int], threads: int = 1, openmp: int = 0) -> bool:
        """Whether the contiguous float32 tensors there, ordered as `weights`, equal the copy."""

    def run(
        self,
        source: _View,
        target: _View,
        threads: int,
        fast: bool = False,
        progress: Callable[[float], object] | None = None,
        openmp: int = 0,
    ) -> None:
        """Compute `target` from `source` on the CPU, without the GIL and in bounded memory.

        Each is uint8, uint16, float16, bfloat16 or float32, with any strides; they must not
        overlap. Integers span [0, 1] and are rounded and clamped; floats are not clamped.
        `progress` gets the finished share a few times a second. Its exceptions, and Ctrl-C, end
        the run. Given the address of GOMP_parallel, it borrows that OpenMP runtime's threads.
        """

def tables_hold(tables: list[dict[Any, Any]], items: list[Any]) -> bool:
    """Whether `items` are, by identity, each table followed by its keys and values in turn."""

def isa() -> str:
    """The CPU kernels in use."""

def supported_isas() -> list[str]:
    """The kernels that this CPU runs, from plainest to best."""

def has_fast_kernels() -> bool:
    """Whether `fast` differs from exact with those kernels."""

def available_threads() -> int:
    """The cores that affinity and cgroup limits leave to this process."""
