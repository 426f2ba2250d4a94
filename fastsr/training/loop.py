"""From a trainer's present step to its last: validation, checkpoints and signals."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import fmean

from torch import Tensor

from fastsr.evaluation.metrics import luma, psnr
from fastsr.training.batches import Pair
from fastsr.training.feed import STOP_SIGNALS, feed
from fastsr.training.monitor import Monitor
from fastsr.training.run import write_checkpoint
from fastsr.training.trainer import Trainer

_VALIDATIONS = 20
_PERFECT_DB = 100  # one infinite score would hide all progress
_CHECKPOINT_SECONDS = 120


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, and nothing was lost."""


def run_to_end(trainer: Trainer, validation: Sequence[Pair], folder: Path, workers: int) -> None:
    recipe, batches, processes = trainer.recipe, trainer.batches, trainer.processes
    if trainer.finished:
        return
    on_plateau = recipe.schedule == "plateau"
    interval = batches.steps_per_epoch if on_plateau else max(batches.steps // _VALIDATIONS, 100)
    monitor = Monitor(folder, trainer.step, batches.steps) if processes.rank == 0 else None

    def validate() -> float:
        samples = trainer.enlarge(validation)
        score = fmean(_score(result, target, recipe.scale) for result, target in samples)
        if monitor:
            monitor.validated(trainer.step, score, samples)
        return score

    stop = threading.Event()  # a signal only sets it, so that the run stops between two steps
    with (
        closing(monitor) if monitor else ExitStack(),
        on_stop_signals(stop.set),
        feed(batches, trainer.step, processes.device, workers) as remaining,
    ):
        if trainer.step == 0:
            processes.from_first(validate)
        saved_at = time.monotonic()
        for inputs, targets in remaining:
            rate = trainer.learning_rate
            loss = trainer.advance(inputs, targets)
            if monitor:
                monitor.stepped(trainer.step, loss, rate)
            if trainer.step % interval == 0 or trainer.finished:
                score = processes.from_first(validate)
                if on_plateau:
                    trainer.plateau.record(score, recipe.halve_after)
            stopping = processes.mean(stop.is_set()) > 0
            due = stopping or trainer.finished or time.monotonic() > saved_at + _CHECKPOINT_SECONDS
            if due and processes.rank == 0:
                write_checkpoint(folder, trainer.state_dict())
                saved_at = time.monotonic()
            if trainer.finished:
                break
            if stopping:
                raise Interrupted(f"stopped at step {trainer.step}; go on with --resume {folder}")


def _score(result: Tensor, target: Tensor, border: int) -> float:
    planes = (255 * part[:, border:-border, border:-border].numpy() for part in (result, target))
    return min(psnr(*(luma(part.T) if len(part) == 3 else part for part in planes)), _PERFECT_DB)


@contextmanager
def on_stop_signals(action: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                restore.callback(signal.signal, number, signal.signal(number, lambda *_: action()))
        yield
