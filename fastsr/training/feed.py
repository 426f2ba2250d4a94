"""The batches of a run's remaining steps, on its device."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from fastsr.training.batches import Batches

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_BETWEEN_VIEWS = 16  # steps from one view of a batch to its next


@contextmanager
def feed(
    batches: Batches, start: int, device: torch.device, workers: int
) -> Iterator[Iterator[list[Tensor]]]:
    """Steps go in rounds. A round makes its first few batches, and then shows them flipped."""
    views = batches.recipe.views
    made = _BETWEEN_VIEWS if views > 1 else 1
    length = made * views
    firsts = range(start - start % length, batches.steps, length)

    def steps_from(first: int, count: int) -> range:
        return range(first, min(first + count, batches.steps))

    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=chain.from_iterable(steps_from(first, made) for first in firsts),
        num_workers=workers,
        # Forked workers share the mapped pictures; spawned ones would each get a copy.
        multiprocessing_context="fork" if workers else None,
        worker_init_fn=_leave_signals_to_parent,
        pin_memory=device.type == "cuda",
    )
    loaded: Any = iter(loader)

    def shown() -> Iterator[list[Tensor]]:
        for first in firsts:
            held = []
            for step in steps_from(first, length):
                view, slot = divmod(step - first, made)
                if view == 0:
                    held.append([part.to(device, non_blocking=True) for part in next(loaded)])
                if step >= start:
                    yield [_flipped(part, view) for part in held[slot]]

    try:
        yield shown()
    finally:
        if workers:  # they ignore the SIGTERM that would end them at exit
            loaded._shutdown_workers()


def _flipped(pictures: Tensor, view: int) -> Tensor:
    """The eight views of a square. The first two keep it upright."""
    if axes := [axis for axis, bit in ((3, 1), (2, 4)) if view & bit]:
        pictures = pictures.flip(axes)
    return pictures.mT.contiguous(memory_format=torch.channels_last) if view & 2 else pictures


def _leave_signals_to_parent(worker: int) -> None:
    """Schedulers and terminals signal the whole group, and a dead worker would abort the step."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
