from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fastsr.cli import options
from fastsr.training.recipes import RECIPES

_COUNT = click.IntRange(min=1)


@click.command("train")
@click.option("--recipe", type=click.Choice(list(RECIPES)), help="What to train, and how.")
@click.option(
    "--data",
    type=options.FOLDER,
    multiple=True,
    help="Pictures, pairs in HR/ and LR/, or the DIV2K layout. May be repeated.",
)
@click.option("--out", type=click.Path(path_type=Path), metavar="RUN", help="A new folder.")
@click.option("--resume", type=options.FOLDER, metavar="RUN", help="Go on with this run instead.")
@click.option("--init", metavar="SOURCE", help="Fine-tune this model, at the recipe's scale.")
@click.option("--validation", type=options.FOLDER, help="[default: held out from the data]")
@click.option("--steps", type=_COUNT, help="This and the next six replace the recipe's values.")
@click.option("--scale", type=click.IntRange(1, 16))
@click.option("--batch", type=_COUNT, help="Patches in a step, over all devices.")
@click.option("--patch", type=_COUNT, help="The side of a target patch, through the whole run.")
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True))
@click.option("--precision", type=click.Choice(["float32", "bfloat16"]))
@click.option("--seed", type=click.IntRange(min=0))
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option(
    "--workers",
    type=click.IntRange(min=0),
    help="Processes that prepare batches.  [default: the spare cores beside a GPU, else 0]",
)
def command(resume: Path | None, device: str, workers: int | None, **settings: Any) -> None:
    """Train or fine-tune a model.

    A finished run's folder is a model source, for -m and --init. SIGTERM and Ctrl-C write a
    checkpoint. Start it with torchrun to use several devices or machines.
    """
    given = {name: value for name, value in settings.items() if value not in (None, ())}
    if resume and (fixed := [name for name in given if name not in ("data", "validation")]):
        raise click.UsageError(f"--resume keeps the run's own settings; drop {_flags(fixed)}")
    if not resume and (
        missing := [name for name in ("recipe", "data", "out") if name not in given]
    ):
        raise click.UsageError(f"give {_flags(missing)}, or --resume")

    from fastsr.training import api
    from fastsr.training.loop import Interrupted

    try:
        if resume:
            api.resume(resume, **given, device=device, workers=workers)
        else:
            api.train(**_train_arguments(**given), device=device, workers=workers)
    except Interrupted as stop:
        raise click.ClickException(str(stop)) from None


def _flags(names: list[str]) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)


def _train_arguments(recipe: str, scale: int | None = None, **given: Any) -> dict[str, Any]:
    places = {name: given.pop(name, None) for name in ("data", "out", "init", "validation")}
    chosen = RECIPES[recipe].at_scale(scale) if scale else RECIPES[recipe]
    if "patch" in given:
        given["final_patch"] = None
    try:
        return {"recipe": replace(chosen, **given), **places}
    except ValueError as error:
        raise click.UsageError(str(error)) from error
