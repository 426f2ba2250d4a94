"""Whole commands, from the interpreter's start to its end, and a picture to give them."""

import subprocess
import sys
import time

import numpy as np
from skimage.data import coffee

from python_tests.benchmarks.timing import THREADS

# The child reads its own peak, as the figure that `wait4` gives includes the parent's.
PROGRAM = """
import atexit, re
from fastsr.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def photograph(width, height, shift=0):
    """Repeated, not enlarged, so that the encoders meet real detail."""
    pixels = np.roll(coffee(), shift, 1)
    return np.pad(pixels, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def measure(command, source, model, output, *options):
    """Seconds and peak bytes."""
    words = [command, source, "-m", model, "-o", output, *options]
    words += ["--device", "cpu", "--threads", str(THREADS)]
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, *words])
    return time.perf_counter() - start, int(printed.split()[-1]) * 1024
