"""A training step of the nine-branch RepRFN, merged and with its branches run one by one."""

import copy
from functools import partial

import torch

import fastsr
from fastsr.models.reprfn import RepBlock
from fastsr.training.losses import charbonnier_fft
from python_tests.benchmarks.timing import THREADS, median_seconds
from python_tests.models.branches import branches_one_by_one


def step(model, optimiser, inputs, targets):
    optimiser.zero_grad()
    charbonnier_fft(model(inputs), targets).backward()
    optimiser.step()


def gradient(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def test_merged_branches_against_one_by_one(table):
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    merged = fastsr.RepRFN(4).to(memory_format=torch.channels_last)
    separate = copy.deepcopy(merged)
    for block in separate.modules():
        if isinstance(block, RepBlock):
            block.forward = partial(branches_one_by_one, block)
    batch = [torch.rand(4, side, side, 3).permute(0, 3, 1, 2) for side in (48, 192)]
    ours, theirs = (
        partial(step, model, torch.optim.Adam(model.parameters(), 5e-4), *batch)
        for model in (merged, separate)
    )

    ours(), theirs()
    assert (gradient(merged) - gradient(separate)).norm() < 1e-3 * gradient(separate).norm()
    table.speedup(
        "RepRFN training step, 4 × 48×48",
        median_seconds(ours),
        {"branches one by one": median_seconds(theirs)},
        at_least=2,
    )
