"""The CUDA kernels without torch. Their extension is loaded only when it is asked for."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from fastsr.runtime.engine import View, build_network, view
from fastsr.runtime.graph import Graph
from fastsr.runtime.probe import probe

if TYPE_CHECKING:
    import _fastsr_cuda

Arithmetic = Literal["float16", "bfloat16", "tf32", "float32"]

# Of the probe's largest result: several times what rounding gives, and far under any fault.
_TOLERANCES = {"float16": 5e-3, "bfloat16": 4e-2, "tf32": 5e-3, "float32": 5e-5}


def require_usable(device: int) -> None:
    """Raise a ValueError, saying why, unless the kernels can run on that card."""
    try:
        import _fastsr_cuda
    except ModuleNotFoundError as error:
        raise ValueError(
            "this fastsr was built without CUDA; install it again with nvcc on the PATH"
        ) from error
    _fastsr_cuda.require_usable(device)


def available() -> bool:
    """Whether the kernels can run on the first card."""
    try:
        require_usable(0)
    except ValueError, OSError:
        return False
    return True


def self_check(device: int, arithmetic: Arithmetic) -> None:
    """Raise an OSError unless the card agrees with the CPU on a network that uses every kernel."""
    import _fastsr_cuda

    error = _probe_error(device, arithmetic)
    if not error <= _TOLERANCES[arithmetic]:
        raise _fastsr_cuda.Error(
            f"fastsr's {arithmetic} kernels failed their self-check on CUDA device {device}: they "
            f"differ from the CPU by {error:.2g} of the result. Use the CPU, and please report this"
        )


# A failure is kept too: a race might let a second try pass.
@cache
def _probe_error(device: int, arithmetic: Arithmetic) -> float:
    import _fastsr_cuda

    graph, weights, picture = probe()
    reference = build_network(graph, weights)
    expected = np.empty((1, *reference.output_shape(*picture.shape[2:])), np.float32)
    reference.run(view(picture), view(expected), 1)

    # With a copy for each multiprocessor, every block of a convolution takes several tiles.
    batch = np.repeat(picture, _fastsr_cuda.multiprocessors(device), axis=0)
    actual = np.empty((len(batch), *expected.shape[1:]), np.float32)
    _native(graph, weights, arithmetic, device).run(view(batch), view(actual), 1, None)
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


class HostNetwork:
    """`_fastsr.Network` on a card: the same calls, on pictures in host memory.

    If an `optional` card fails, the CPU takes over from then on, with a warning.
    """

    def __init__(
        self,
        graph: Graph,
        weights: Mapping[str, np.ndarray],
        device: int = 0,
        optional: bool = False,
    ) -> None:
        if not optional:
            require_usable(device)
        self._optional, self._failed = optional, False
        self._on_cpu = build_network(graph, weights)
        self.output_shape = self._on_cpu.output_shape
        used = {name: np.array(weights[name]) for name in graph.weight_names}

        @cache
        def network_in(arithmetic: Arithmetic) -> _fastsr_cuda.HostNetwork:
            self_check(device, arithmetic)
            return _native(graph, used, arithmetic, device)

        self._network_in = network_in

    def run(
        self,
        source: View,
        target: View,
        threads: int,
        fast: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        import _fastsr_cuda

        if not self._failed:
            try:
                network = self._network_in("float16" if fast else "float32")
                return network.run(source, target, threads, progress)
            except _fastsr_cuda.Error as error:
                if not self._optional:
                    raise
                self._failed = True
                self._network_in.cache_clear()  # Gives the card its memory back.
                warnings.warn(f"fastsr is using the CPU instead of the GPU: {error}", stacklevel=1)
        self._on_cpu.run(source, target, threads, fast, progress)


def _native(
    graph: Graph, weights: dict[str, np.ndarray], arithmetic: Arithmetic, device: int
) -> _fastsr_cuda.HostNetwork:
    import _fastsr_cuda

    return _fastsr_cuda.HostNetwork(graph.channels, graph.records(), weights, arithmetic, device)
