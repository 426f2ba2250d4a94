"""Runs a vendor's converter, in a Python environment of its own, on the ONNX form of a model."""

import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastsr.runtime.child import ending

_SCRIPTS = Path(__file__).parent / "converters"
_NPU_TABLE_ROW = re.compile(
    r"\] \d+ +(?!InputOperator|OutputOperator)\w+ +\w+ +([CGN]PU) .* (\S+) *$"
)


@dataclass(frozen=True)
class Conversion:
    content: bytes
    result: np.ndarray
    """What the runtime made of the trial input."""
    runtime: str
    off_npu: tuple[str, ...] | None = None
    """The layers that leave the NPU, or None if the format is not for one."""


@dataclass(frozen=True)
class Vendor:
    name: str
    suffix: str
    script: str
    packages: str
    runtime: str
    has_npu: bool = False

    def convert(self, onnx: bytes, x: np.ndarray, python: str) -> Conversion:
        if (interpreter := shutil.which(python)) is None:
            raise FileNotFoundError(f"{python} is not a Python interpreter")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "model.onnx").write_bytes(onnx)
            np.save(folder / "input.npy", x)
            run = subprocess.run(
                [Path(interpreter).absolute(), _SCRIPTS / self.script],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            if run.returncode:
                raise self._failure(run.returncode, run.stdout, python)
            return Conversion(
                (folder / f"model{self.suffix}").read_bytes(),
                np.load(folder / "output.npy"),
                self.runtime,
                layers_off_npu(run.stdout) if self.has_npu else None,
            )

    def _failure(self, status: int, log: str, python: str) -> Exception:
        if missing := re.search(r"^ModuleNotFoundError: (.*)", log, re.MULTILINE):
            return ImportError(
                f"{python} lacks the {self.name} converter ({missing[1]}). It needs old packages, "
                "so give it an environment of its own, on x86-64 Linux:\n"
                "  python3.10 -m venv converters\n"
                f"  converters/bin/pip install {shlex.join(self.packages.split())}\n"
                "then add --python converters/bin/python to this command. docs/export.md has a "
                "smaller one, which also serves machines without libGL"
            )
        last_lines = "\n".join(log.strip().splitlines()[-15:])
        return ValueError(
            f"the {self.name} converter failed: {ending(status)}. Its log ends:\n{last_lines}"
        )


def layers_off_npu(log: str) -> tuple[str, ...]:
    """Read from the table of layers in the verbose log of Rockchip's compiler."""
    rows = [row for line in log.splitlines() if (row := _NPU_TABLE_ROW.search(line))]
    if not rows:
        raise ValueError("this RKNN converter's log has no table of layers; use version 2.5")
    return tuple(row[2].rpartition(":")[2] for row in rows if row[1] != "NPU")


# Both converters import packages that they do not declare.
RKNN = Vendor(
    "RKNN",
    ".rknn",
    "to_rknn.py",
    "rknn-toolkit2==2.5.0 setuptools<81",
    "RKNN's simulator",
    has_npu=True,
)
PADDLELITE = Vendor(
    "PaddleLite",
    ".nb",
    "to_paddlelite.py",
    "paddlelite==2.13rc0 x2paddle==1.6.0 paddlepaddle==2.6.2 onnx<1.19 numpy<2 requests six",
    "PaddleLite on x86",
)
VENDORS = {vendor.suffix: vendor for vendor in (RKNN, PADDLELITE)}
