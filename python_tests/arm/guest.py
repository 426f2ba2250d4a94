"""The emulated side of the `guest` fixture."""

import pickle
import platform
import sys
from importlib.util import find_spec

import numpy as np

import _fastsr
from fastsr.runtime.engine import build_network, view


def describe():
    return platform.machine(), _fastsr.isa(), _fastsr.has_fast_kernels(), bool(find_spec("torch"))


def run(graph, weights, x, fast=False, channels_last=False):
    network = build_network(graph, weights)
    y = np.empty((len(x), *network.output_shape(*x.shape[2:])), x.dtype)
    if channels_last:
        x, y = (np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1) for array in (x, y))
    network.run(view(x), view(y), 2, fast)
    return y


while sys.stdin.buffer.peek():
    name, arguments, options = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[name](*arguments, **options), sys.stdout.buffer)
    sys.stdout.buffer.flush()
