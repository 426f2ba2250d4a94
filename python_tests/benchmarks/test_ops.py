"""The single ops, chains of them and `accelerate`, against torch's layers on the same tensors."""

import itertools
from functools import partial
from typing import NamedTuple

import pytest
import torch
from torch import nn

import fastsr
from python_tests.benchmarks.race import Contender
from python_tests.benchmarks.timing import THREADS, samples, wait_until_idle
from python_tests.ops import references
from python_tests.ops.references import esa_layers, layer

LAYOUTS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last}


def op(name, channels, arguments):
    """A workload returns the channels of x, then fastsr's and torch's functions of x."""

    def workload(prepare):
        rest = prepare(arguments(channels))
        ours, theirs = getattr(fastsr.ops, name), getattr(references, name)
        return channels, lambda x: ours(x, *rest), lambda x: theirs(x, *rest)

    return workload


def chains(prepare, widths):
    ours, theirs = nn.Sequential(), nn.Sequential()
    for pair in itertools.pairwise(widths):
        ours.append(fastsr.nn.Conv3x3(*pair, slope=0.05))
        theirs.extend([nn.Conv2d(*pair, 3, padding=1), nn.LeakyReLU(0.05, inplace=True)])
        theirs[-2].load_state_dict(ours[-1].state_dict())
    return widths[0], prepare(ours), prepare(theirs)


def block(prepare):
    """torch adds between the ops, so its threads and the engine's take turns."""
    _, our_body, their_body = chains(prepare, [48] * 5)
    _, our_esa, their_esa = op("esa", 48, esa_layers)(prepare)
    return 48, lambda x: our_esa(x + our_body(x)), lambda x: their_esa(x + their_body(x))


def ten_layers(prepare):
    *_, network = chains(prepare, [3] + [64] * 9)
    network.extend([prepare(nn.Conv2d(64, 12, 3, padding=1)), nn.PixelShuffle(2)])
    return 3, fastsr.accelerate(network), network


def conv3x3(channels):
    return op("conv3x3", channels, lambda c: (*layer(c, c), 0.05))


def recursive_conv(channels):
    return op("recursive_conv", channels, lambda c: (*layer(c, c), torch.rand(c), 3))


# Each name has a workload, and the speed-up that it aims for at 320×180.
SINGLE = {
    "conv3x3-48": (conv3x3(48), 2),
    "conv3x3-64": (conv3x3(64), 2),
    "recursive_conv-68": (recursive_conv(68), 2),
    "esa-48": (op("esa", 48, esa_layers), 2),
    "pixel_shuffle-48": (op("pixel_shuffle", 48, lambda c: (4,)), None),
}
COMBINED = {
    "chain-of-8-Conv3x3": (partial(chains, widths=[48] * 9), None),
    "block-of-4-Conv3x3-add-esa": (block, None),
    "accelerate-ten-layers": (ten_layers, 2.5),
}
OTHER_WIDTHS = {
    "conv3x3-3": (conv3x3(3), None),
    "conv3x3-16": (conv3x3(16), None),
    "conv3x3-256": (conv3x3(256), None),
}
USUAL = SINGLE | COMBINED
WORKLOADS = USUAL | OTHER_WIDTHS


class Job(NamedTuple):
    name: str
    size: tuple[int, int]
    """Width and height."""
    layout: str
    dtype: torch.dtype = torch.float32
    gradients: bool = False


def both_calls(job):
    name, size, layout, dtype, gradients = job
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)

    def prepare(thing):
        """As ``.to()`` leaves the parts of a model."""
        if isinstance(thing, tuple):
            return tuple(map(prepare, thing))
        if isinstance(thing, nn.Module):
            return thing.to(dtype, memory_format=LAYOUTS[layout])
        if isinstance(thing, torch.Tensor):
            memory_format = LAYOUTS[layout] if thing.dim() == 4 else torch.contiguous_format
            return thing.to(dtype, memory_format=memory_format).requires_grad_(gradients)
        return thing

    channels, *functions = WORKLOADS[name][0](prepare)
    x = prepare(torch.rand(1, channels, size[1], size[0]))
    return [partial(f if gradients else torch.no_grad()(f), x) for f in functions]


def one_call(job, side):
    return both_calls(job)[side]


def race(track, job):
    sixteen_bit = job.dtype != torch.float32
    ours = Contender("fastsr", "fastsr", partial(one_call, side=0), sixteen_bit)
    theirs = Contender("torch", "torch", partial(one_call, side=1), sixteen_bit)
    times = track.race(job, [ours, theirs])
    return times[ours], {"torch": times[theirs]}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", USUAL)
def test_op(table, track, name, layout):
    times = race(track, Job(name, (320, 180), layout))
    table.speedup(f"{name} 320×180, {layout}", *times, WORKLOADS[name][1])


@pytest.mark.sweep
@pytest.mark.parametrize("name", USUAL)
def test_op_elsewhere(table, track, name):
    for size, dtype in ((64, 64), torch.float32), ((320, 180), torch.bfloat16):
        times = race(track, Job(name, size, "channels_last", dtype))
        kind = str(dtype).removeprefix("torch.")
        table.speedup(f"{name} {size[0]}×{size[1]}, channels_last, {kind}", *times)


def lag(calls):
    """By the quickest call of each, as medians drift by more than the microseconds at stake."""
    times = [], []
    for _ in range(20):
        for order in (0, 1), (1, 0):  # each goes first, on cores that were asleep
            wait_until_idle()
            for turn in order:
                times[turn].extend(samples(calls[turn], 0.003))
        if (difference := min(times[0]) - min(times[1])) < 10e-6:
            break  # a larger one gets more samples: noise then shrinks, and a real one stays
    return difference


def worst_excess(name):
    """Where the op trails torch the most, over small sizes, layouts and gradient modes."""
    sides = (1, 4, 8, 12, 16, 20, 28, 44) + (76, 150) * name.startswith("pixel_shuffle")
    excess = {}
    for side, layout, gradients in itertools.product(sides, LAYOUTS, (False, True)):
        calls = both_calls(Job(name, (side, side), layout, gradients=gradients))
        torch.testing.assert_close(*(call() for call in calls), rtol=0, atol=1e-3)
        excess[f"{side}×{side}, {layout}{', autograd' * gradients}"] = lag(calls)
    return max(excess.items(), key=lambda item: item[1])


@pytest.mark.parametrize(
    "name", [*SINGLE, *(pytest.param(name, marks=pytest.mark.sweep) for name in OTHER_WIDTHS)]
)
def test_overhead(table, track, name):
    where, seconds = track.ask(("fastsr", False), worst_excess, name)
    table.limit(f"{name}: most over torch ({where})", seconds * 1e6, "µs", at_most=20)
