"""Options that several commands share. Each is a decorator."""

import functools
from collections.abc import Callable
from typing import Any

import click

from fastsr.media.size import Size

Callback = Callable[..., Any]

model = click.option(
    "-m",
    "--model",
    metavar="SOURCE",
    help="A name from `fastsr models`, a checkpoint, a folder or a Hugging Face id."
    "  [default: the bundled model for the scale]",
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="CPU threads.  [default: all cores]"
)
ensemble = click.option(
    "--ensemble", is_flag=True, help="Average 8 flips and rotations: a little better, 8× slower."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace results that already exist.")


def _resolve_device(context: click.Context, option: click.Parameter, name: str) -> str:
    from fastsr.runtime.upscaler import resolve_device

    try:
        return resolve_device(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


device = click.option(
    "--device",
    default="auto",
    show_default=True,
    metavar="auto|cpu|cuda[:N]",
    callback=_resolve_device,
    help="Where the network runs.",
)


def precision(default: str) -> Callable[[Callback], Callback]:
    return click.option(
        "--precision",
        type=click.Choice(["exact", "fast"]),
        default=default,
        show_default=True,
        help="float32, or 16-bit arithmetic where the hardware has it.",
    )


def size(command: Callback) -> Callback:
    """Add --scale, --width and --height, which reach `command` as one argument, `size`."""

    @click.option("-s", "--scale", type=float, metavar="S", help="Enlarge by any factor.")
    @click.option("--width", type=int, metavar="W", help="Enlarge to this width.")
    @click.option("--height", type=int, metavar="H", help="Enlarge to this height.")
    @functools.wraps(command)
    def with_size(scale: float | None, width: int | None, height: int | None, **others: Any) -> Any:
        try:
            wanted = Size(scale, width, height)
        except ValueError as error:
            raise click.UsageError(str(error)) from error
        return command(size=wanted, **others)

    return with_size
