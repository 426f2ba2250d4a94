"""What a network is asked to do, and fastsr's ways of doing it."""

import itertools
import random
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import _fastsr
import fastsr
from fastsr.export.trial import trial_input
from fastsr.runtime.model_file import SavedModel
from python_tests.benchmarks.race import Contender
from python_tests.benchmarks.timing import THREADS

MODELS = ["reprfn-x4", "reprfn-x3", "reprfn-x2", "rfn-x4", "prcn-x4", "tiny-x2"]
MODELS += ["compact-x4", "span-x4"]

read_model = cache(SavedModel.read)


@dataclass(frozen=True)
class Job:
    path: Path
    width: int
    height: int
    batch: int = 1
    threads: int = THREADS
    as_bytes: bool = False
    """uint8 HWC in and out, instead of float32 NCHW."""
    new_sizes: bool = False
    """Every call has a shape of its own, within 3% of the area."""
    avx2: bool = False

    @property
    def model(self):
        return read_model(self.path)

    @property
    def shape(self):
        """Of the network's input, if it is always the same."""
        fixed = self.batch, self.model.graph.channels, self.height, self.width
        return None if self.new_sizes else fixed

    def picture(self, width, height):
        tile = _tile(self.path)
        if self.as_bytes:
            tile = np.rint(tile * 255).astype(np.uint8)
        growth = (0, 0), (0, 0), (0, height), (0, width)
        x = np.pad(tile[..., :height, :width], growth, "symmetric")[..., :height, :width]
        return x[0].transpose(1, 2, 0).copy() if self.as_bytes else x.repeat(self.batch, 0)

    def calls(self, run, convert=lambda x: x):
        """The call that gives `run` this job's next input, which `convert` has made ready."""
        if not self.new_sizes:
            return partial(run, convert(self.picture(self.width, self.height)))
        area = self.width * self.height
        heights = range(self.height // 2, self.height * 2)
        widths = range(self.width // 2, self.width * 2)
        sizes = [(h, w) for h in heights for w in widths if abs(h * w - area) < 0.03 * area]
        random.Random(0).shuffle(sizes)
        whole = self.picture(self.width * 2, self.height * 2)
        inputs = (convert(whole[..., :h, :w].copy()) for h, w in itertools.cycle(sizes))
        return lambda: run(next(inputs))


@cache
def _tile(path):
    return trial_input(read_model(path), 256, 256)


def with_torch(job, forward, autocast=False, layout="contiguous_format"):
    import torch

    def convert(x):
        memory_format = torch.contiguous_format if job.as_bytes else getattr(torch, layout)
        return torch.from_numpy(x).contiguous(memory_format=memory_format)

    @torch.inference_mode()
    def run(x):
        if torch.get_num_threads() != job.threads:  # contenders share the process
            torch.set_num_threads(job.threads)
        y = forward(x)
        return y.numpy() if job.as_bytes else y

    return job.calls(torch.autocast("cpu", torch.bfloat16)(run) if autocast else run, convert)


def _ours(job, precision, **changes):
    job = replace(job, **changes)
    assert not job.avx2 or _fastsr.isa() == "avx2"
    if job.as_bytes:
        return job.calls(fastsr.Upscaler(job.model, "cpu", precision, job.threads))
    return with_torch(job, fastsr.load(job.path), autocast=precision == "fast")


EXACT = Contender("exact", "fastsr", partial(_ours, precision="exact"))
FAST = Contender("fast", "fastsr", partial(_ours, precision="fast"), sixteen_bit=True)
ONE_THREAD = Contender("1 thread", "fastsr", partial(_ours, precision="exact", threads=1))
