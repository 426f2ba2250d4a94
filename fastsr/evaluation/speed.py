"""The time and memory that a model takes on this machine, without torch."""

import re
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import _fastsr
from fastsr.export import trial
from fastsr.runtime.child import in_child
from fastsr.runtime.model_file import SavedModel

EXACT, FAST, ONNX_RUNTIME = "fastsr exact", "fastsr fast", "ONNX Runtime"

# ARM kernels give no model name, only each core's implementer and part number.
_ARM_CORES = {
    (0x41, 0xD03): "Cortex-A53",
    (0x41, 0xD05): "Cortex-A55",
    (0x41, 0xD08): "Cortex-A72",
    (0x41, 0xD09): "Cortex-A73",
    (0x41, 0xD0B): "Cortex-A76",
    (0x41, 0xD0C): "Neoverse-N1",
    (0x41, 0xD0D): "Cortex-A77",
    (0x41, 0xD41): "Cortex-A78",
    (0x51, 0x804): "Kryo 4xx Gold",
    (0x51, 0x805): "Kryo 4xx Silver",
}


@dataclass(frozen=True)
class Speed:
    seconds: float
    """The median for one frame."""
    peak_bytes: int
    """Resident memory of the whole process."""
    result: np.ndarray


def runners() -> list[str]:
    """Those that this machine has, the reference first."""
    present = {
        EXACT: True,
        FAST: _fastsr.has_fast_kernels(),
        ONNX_RUNTIME: find_spec("onnx") and find_spec("onnxruntime"),
    }
    return [runner for runner in present if present[runner]]


def measure(model: SavedModel, runner: str, x: np.ndarray, threads: int, seconds: float) -> Speed:
    """In a new process, so that neither memory nor spinning threads carry over between runners."""
    try:
        return in_child(_measure, model, runner, x, threads, seconds)
    except (ValueError, ImportError, ChildProcessError) as error:
        raise OSError(f"{runner} failed: {error}") from error


def _measure(model: SavedModel, runner: str, x: np.ndarray, threads: int, seconds: float) -> Speed:
    if runner == ONNX_RUNTIME:
        from fastsr.export.onnx import to_onnx

        run = trial.on_onnx_runtime(to_onnx(model, x.shape).SerializeToString(), threads)
    else:
        run = trial.on_engine(model, threads, fast=runner == FAST)
    result = run(x)
    times: list[float] = []
    while not times or sum(times) < seconds:
        del result
        start = time.perf_counter()
        result = run(x)
        times.append(time.perf_counter() - start)
    # Not getrusage, whose peak starts at the parent's.
    (kilobytes,) = _fields(Path("/proc/self/status").read_text(), "VmHWM")
    return Speed(statistics.median(times), int(kilobytes.split()[0]) * 1024, result)


def describe_cpu(cpuinfo: str) -> str:
    """Such as "4 × Cortex-A55 + 4 × Cortex-A76", from the text of /proc/cpuinfo."""
    parts = zip(_fields(cpuinfo, "CPU implementer"), _fields(cpuinfo, "CPU part"), strict=True)
    cores = [
        _ARM_CORES.get((int(maker, 16), int(part, 16)), f"ARM core {maker}:{part}")
        for maker, part in parts
    ]
    counts = Counter(cores or _fields(cpuinfo, "model name"))
    return " + ".join(f"{count} × {name}" for name, count in counts.items()) or "unknown"


def _fields(text: str, name: str) -> list[str]:
    return re.findall(rf"^{name}\s*:\s*(.*)$", text, re.MULTILINE)
