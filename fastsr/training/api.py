"""`train` and `resume`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from fastsr.models.base import Model
from fastsr.models.checkpoints import ARCHITECTURES, load
from fastsr.runtime.model_file import WEIGHTS_NAME
from fastsr.runtime.sources import Source
from fastsr.training.batches import Batches, validation_pairs
from fastsr.training.layout import split
from fastsr.training.levelling import level_flat_colours
from fastsr.training.loop import Interrupted, on_stop_signals, run_to_end
from fastsr.training.pictures import load_pictures
from fastsr.training.processes import Processes, join
from fastsr.training.recipes import RECIPES, Recipe
from fastsr.training.run import Plan, begin, read_checkpoint
from fastsr.training.start import at_scale, new_model
from fastsr.training.trainer import Trainer

Folder = str | PathLike[str]
_LOCK_NAME = ".lock"
_MOST_WORKERS = 16  # by default; they keep up with an H100


def train(
    recipe: str | Recipe,
    data: Folder | Sequence[Folder],
    out: Folder,
    *,
    steps: int | None = None,
    init: Source | None = None,
    validation: Folder | None = None,
    device: str = "auto",
    workers: int | None = None,
) -> Model:
    """Train on the pictures in `data`, and return the result: fused, in eval mode, on the CPU.

    `out`, a new or empty folder, becomes the run, and at the end a model source too. `init` gives
    the architecture and the starting weights, moved to the recipe's scale if need be. SIGTERM and
    Ctrl-C write a checkpoint, then raise KeyboardInterrupt.
    """
    if isinstance(recipe, str):
        if recipe not in RECIPES:
            raise ValueError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
        recipe = RECIPES[recipe]
    if steps is not None:
        recipe = replace(recipe, steps=steps)
    with torch.random.fork_rng(devices=[]), join(device) as processes:
        model = new_model(recipe) if init is None else at_scale(load(init), recipe.scale)
        if min(recipe.patches) < (least := model.min_size * recipe.scale):
            raise ValueError(f"this network needs a patch of at least {least} at this scale")
        plan = Plan(
            recipe,
            _absolute(data),
            None if validation is None else _absolute(validation)[0],
            type(model).__name__,
            model.config,
            "trained with fastsr" if init is None else f"tuned with fastsr from: {model.origin}",
            model.licence,
        )
        folder = Path(out)
        processes.gather(lambda: _check_unused(folder))
        return _run(plan, model, folder, processes, workers)


def resume(
    run: Folder,
    *,
    data: Folder | Sequence[Folder] | None = None,
    validation: Folder | None = None,
    device: str = "auto",
    workers: int | None = None,
) -> Model:
    """Go on from the last checkpoint in the folder `run`, to the weights of an unbroken run.

    `data` and `validation` say where the same pictures are now, if they have moved.
    """
    with torch.random.fork_rng(devices=[]), join(device) as processes:
        plan = processes.from_first(lambda: Plan.read(Path(run)))
        if data is not None:
            plan = replace(plan, data=_absolute(data))
        if validation is not None:
            plan = replace(plan, validation=_absolute(validation)[0])
        model = ARCHITECTURES[plan.architecture](**plan.config)
        return _run(plan, model, Path(run), processes, workers)


def _absolute(folders: Folder | Sequence[Folder]) -> list[str]:
    paths = [folders] if isinstance(folders, str | PathLike) else folders
    if not paths:
        raise ValueError("data names no folder")
    return [os.path.abspath(path) for path in paths]  # noqa: PTH100 (a link's own name may be HR)


def _check_unused(folder: Path) -> None:
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; resume the run in it, or name a new folder")


def _run(
    plan: Plan, model: Model, folder: Path, processes: Processes, workers: int | None
) -> Model:
    recipe = plan.recipe
    validation = None if plan.validation is None else Path(plan.validation)
    training, held_out = split([Path(root) for root in plan.data], validation, recipe)
    with _own(folder, processes):
        with on_stop_signals(_abandon):  # raising lets it delete its file of pixels
            pictures, checksum = load_pictures(training + held_out, recipe, folder, processes)
        checksum += len(training) << 32  # the same pictures may be divided otherwise
        batches = Batches(recipe, pictures[: len(training)], model.colour, processes)
        trainer = Trainer(model, batches, processes)
        if plan.checksum is None:
            processes.from_first(lambda: _begin(replace(plan, checksum=checksum), trainer, folder))
        elif plan.checksum != checksum:
            raise ValueError(f"the pictures in {', '.join(plan.data)} have changed since the start")
        else:
            trainer.load_state_dict(processes.from_first(lambda: read_checkpoint(folder)))
            processes.from_first(lambda: plan.write(folder))  # the pictures may have moved
        if trainer.finished and processes.from_first((folder / WEIGHTS_NAME).exists):
            return processes.from_first(lambda: load(folder))
        if processes.rank == 0:
            ready = sum(files.input is not None for files in training)
            print(f"{len(training)} pictures ({ready} with inputs), {len(held_out)} for validation")
        if workers is None:
            spare = min((os.cpu_count() or 1) // processes.count - 1, _MOST_WORKERS)
            workers = max(spare, 1) if processes.device.type == "cuda" else 0
        run_to_end(trainer, validation_pairs(recipe, pictures[len(training) :]), folder, workers)
        result = type(model).from_saved(trainer.average.to_saved(plan.origin, plan.licence))
        if recipe.patterns:
            # Errors on patterns can be huge, and would make any change look small.
            natural, alone = replace(recipe, patterns=0), Processes(torch.device("cpu"))
            level_flat_colours(result, Batches(natural, batches.pictures, model.colour, alone))
        processes.from_first(lambda: result.save_pretrained(folder))
        if processes.rank == 0:
            print(f"Finished. The model is in {folder}")
        return result


def _abandon() -> None:
    raise Interrupted("stopped while checking the pictures")


def _begin(plan: Plan, trainer: Trainer, folder: Path) -> None:
    _check_unused(folder)  # again, now that the folder is locked
    begin(folder, plan, trainer.state_dict())


@contextmanager
def _own(folder: Path, processes: Processes) -> Iterator[None]:
    """Keep a second run out of the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_NAME, timeout=0)

    def acquire() -> None:
        try:
            lock.acquire()
        except Timeout:
            raise OSError(f"another process is training in {folder}") from None

    processes.from_first(acquire)
    try:
        yield
    finally:
        lock.release()
